// Calls the public batched operations on test data, in either kind of memory.
#pragma once

#include <gtest/gtest.h>

#include <complex>
#include <cstring>
#include <string>
#include <vector>

#include "haarflow/batched.hpp"
#include "tests/reference/whitening.hpp"
#include "tests/support/backends.hpp"

namespace haarflow::testing {

using Statuses = std::vector<std::int32_t>;

/// The public API's name for a kernel's scalar type.
template <class T>
using Public = std::conditional_t<kIsComplex<T>, std::complex<double>, T>;

/// Host memory, and on a card its own too.
inline std::vector<Memory> memories_of(Device& device) {
  if (device.backend() == "cpu") return {Memory::kHost};
  return {Memory::kHost, Memory::kDevice};
}

/// An array of the caller's, aligned to 8 bytes and no more, which ends where its allocation does.
template <class T>
class Placed {
 public:
  Placed(Device& device, Memory memory, const std::vector<T>& values)
      : memory_(memory), size_(std::ssize(values)), bytes_(kOffset + size_ * sizeof(T)) {
    if (size_ > 0) std::memcpy(&bytes_[kOffset], values.data(), size_ * sizeof(T));
    if (memory == Memory::kDevice) buffer_ = Buffer<std::byte>(*device.parts().backend, bytes_);
  }

  /// An output full of bytes that are neither NaN nor a status.
  Placed(Device& device, Memory memory, Index size) : Placed(device, memory, dirty(size)) {}

  Span<Public<T>> span() {
    std::byte* first = memory_ == Memory::kDevice ? buffer_.data() : bytes_.data();
    return {reinterpret_cast<Public<T>*>(first + kOffset), size_, memory_};
  }

  auto batch(Index dim) { return MatrixBatch<Public<T>>{{span().data, size_, memory_}, dim}; }

  std::vector<T> read() {
    if (memory_ == Memory::kDevice) buffer_.read(bytes_);
    const auto* first = reinterpret_cast<const T*>(bytes_.data() + kOffset);
    return {first, first + size_};
  }

 private:
  static constexpr Index kOffset = 8;

  static std::vector<T> dirty(Index size) {
    std::vector<T> values(size);
    if (size > 0) std::memset(static_cast<void*>(values.data()), 0x7F, size * sizeof(T));
    return values;
  }

  Memory memory_;
  Index size_;
  std::vector<std::byte> bytes_;
  Buffer<std::byte> buffer_;
};

/// What all operations give for one batch.
template <class T>
struct Outputs {
  std::vector<T> factors, complements, covariances, couplings;
  std::vector<double> log_det, eigenvalues, s;
  Statuses status;  ///< Of the operations that factor the whole matrix, which must agree.
  Statuses eigenvalue_status, complement_status;
};

template <class T>
Outputs<T> run_all(Device& device, Memory memory, const std::vector<T>& matrices, Index dim,
                   BatchOptions options = {}) {
  const Index size = std::ssize(matrices);
  const Index count = size / (dim * dim);
  const Index active = options.active.value_or(dim / 2);
  Placed<T> given(device, memory, matrices);
  Placed<T> factors(device, memory, size), complements(device, memory, count * active * active);
  Placed<T> covariances(device, memory, size), couplings(device, memory, size);
  Placed<double> log_det(device, memory, count), values(device, memory, count * dim), s(device, memory, count);
  const MatrixBatch<Public<T>> a = given.batch(dim);
  const auto status_of = [&](const auto& call) {
    Placed<std::int32_t> status(device, memory, count);
    options.status = status.span();
    call();
    return status.read();
  };
  const Statuses status = status_of([&] { cholesky(device, a, factors.span(), options); });
  EXPECT_EQ(status_of([&] { logdet(device, a, log_det.span(), options); }), status);
  const Statuses complement_status = status_of([&] { schur_complement(device, a, complements.span(), options); });
  EXPECT_EQ(status_of([&] { whiten(device, a, covariances.span(), couplings.span(), options); }), status);
  EXPECT_EQ(status_of([&] { non_standardness(device, a, s.span(), options); }), status);
  const Statuses eigenvalue_status = status_of([&] { eigenvalues(device, a, values.span(), options); });
  return {factors.read(),    complements.read(), covariances.read(), couplings.read(),
          log_det.read(),    values.read(),      s.read(),           status,
          eigenvalue_status, complement_status};
}

template <class T>
std::vector<T> random_batch(Index dim, Index count) {
  std::vector<T> matrices;
  for (Index item = 0; item < count; ++item) reference::random_covariance(dim, kIsComplex<T>, item).append_to(matrices);
  return matrices;
}

/// Makes a chunk so many matrices of this size; on the CPU, a multiple of its threads near that.
template <class T>
void set_chunk(Device& device, Index items, Index dim) {
  device.parts().batch_bytes = items * dim * dim * Index{sizeof(T)};
}

/// The call throws InvalidArgument with these words in its message.
template <class Call>
::testing::AssertionResult refuses(const Call& call, const std::string& words) {
  try {
    call();
  } catch (const InvalidArgument& error) {
    if (std::string(error.what()).find(words) != std::string::npos) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "it says: " << error.what();
  }
  return ::testing::AssertionFailure() << "it throws nothing";
}

}  // namespace haarflow::testing
