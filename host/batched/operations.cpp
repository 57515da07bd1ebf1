// The operations on batches of matrices: their checks, and one driver that takes any of them through chunks.
#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "haarflow/batched.hpp"
#include "host/batched/arrays.hpp"
#include "host/core/first_use.hpp"
#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "kernels/common/batched.hpp"

namespace haarflow {
namespace {

static_assert(kStatusGood == kFactored && kStatusNonFinite == kNonFinite && kStatusNotHermitian == kNotHermitian &&
              kStatusNotTriangular == kNotTriangular);

/// Room for a chunk in the back end's staging memory: for all arrays if `staged`, else for the status alone.
template <class T>
BatchArgs<T> staging_room(BatchedKernels& kernels, BatchArgs<T> room, Index capacity, bool staged) {
  const Index items = staged ? capacity : 0;
  const Index matrices = items * room.dim * room.dim;
  const Index results = items * room.result_size();
  const Index couplings = items * room.coupling_size();
  const Index values = items * room.value_size();
  auto* next = kernels.staging.take<double>((matrices + results + couplings) * kParts<T> + values + (capacity + 1) / 2);
  const auto take = [&](Index doubles) { return doubles > 0 ? std::exchange(next, next + doubles) : nullptr; };
  room.matrices = reinterpret_cast<T*>(take(matrices * kParts<T>));
  room.results = reinterpret_cast<T*>(take(results * kParts<T>));
  room.couplings = reinterpret_cast<T*>(take(couplings * kParts<T>));
  room.values = take(values);
  room.status = reinterpret_cast<std::int32_t*>(next);
  return room;
}

/// Takes a chunk of the host's memory through the card. Its status stays there unless the chunk has an array for it.
template <class T>
void run_staged(Backend& backend, const BatchArgs<T>& chunk, BatchArgs<T> room) {
  const auto fetch = [&](auto* to, const auto* from, Index size) {
    if (to != nullptr) backend.copy_out(to, from, chunk.count * size * Index{sizeof *to});
  };
  room.count = chunk.count;
  backend.copy_in(const_cast<T*>(room.matrices), chunk.matrices, chunk.count * chunk.dim * chunk.dim * sizeof(T));
  backend.batched().run(room);
  fetch(chunk.results, room.results, chunk.result_size());
  fetch(chunk.couplings, room.couplings, chunk.coupling_size());
  fetch(chunk.values, room.values, chunk.value_size());
  fetch(chunk.status, room.status, 1);
  backend.wait();
}

/// The operation of `args` on trial matrices, and on one more that is not finite if they are small.
template <class T>
std::vector<Reading> try_operation(Backend& backend, BatchArgs<T> args) {
  constexpr double kRounding = 1e-9;
  const Index dim = trial_dim(args.dim);
  std::vector<T> matrices = trial_matrices<T>(dim);
  for (Index at = 0; args.is_step() && at < std::ssize(matrices); ++at) {
    if (at % dim > at / dim % dim) matrices[at] = T(0);
  }
  if (trial_count(dim) > 1) matrices.resize(matrices.size() + dim * dim, T(kNaN));
  args = {.operation = args.operation,
          .dim = dim,
          .active = std::max<Index>(args.active * dim / args.dim, 1),
          .count = std::ssize(matrices) / (dim * dim),
          .tolerance = 1e-10,
          .parameter = 1.25};  // It lies among the singular values.
  const Buffer<T> given(backend, matrices);
  const Buffer<T> results(backend, args.count * args.result_size());
  const Buffer<T> couplings(backend, args.count * args.coupling_size());
  const Buffer<double> values(backend, args.count * args.value_size());
  const Buffer<std::int32_t> status(backend, args.count);
  args.matrices = given.data();
  args.results = results.data();
  args.couplings = couplings.data();
  args.values = values.data();
  args.status = status.data();
  backend.batched().run(args);
  return {{doubles_of(results.read()), kRounding},
          {doubles_of(couplings.read()), kRounding},
          {values.read(), kRounding},
          {doubles_of(status.read())}};
}

/// One call of an operation. `Given` is the caller's scalar type.
template <class Given>
class Call {
  using T = std::conditional_t<std::is_same_v<Given, double>, double, Complex>;

 public:
  Call(Device& device, std::string_view function, BatchOperation operation, MatrixBatch<Given> a,
       const BatchOptions& options)
      : device_(device_for(device, a.values.memory)),
        backend_(*device_.parts().backend),
        function_(function),
        arrays_(device_, function, options.stream) {
    args_.operation = operation;
    const std::string_view name = args_.is_step() ? "c" : "a";
    if (!args_.is_step() || a.dim > kMaxDim) check_dim(a.dim, function);
    if (a.dim < 1) arrays_.refuse(fmt::format("the dimension is {}, but must be at least 1", a.dim));
    if (a.values.size < 0 || a.values.size % (a.dim * a.dim) != 0) {
      arrays_.refuse(fmt::format("{0} has {1} elements, which is no whole number of {2} x {2} matrices", name,
                                 a.values.size, a.dim));
    }
    if (!(options.tolerance >= 0)) {
      arrays_.refuse(fmt::format("tolerance is {}, but must be at least 0", options.tolerance));
    }
    args_ = {.operation = operation,
             .dim = a.dim,
             .active = options.active.value_or(a.dim / 2),
             .count = a.values.size / (a.dim * a.dim),
             .tolerance = options.tolerance,
             .matrices = reinterpret_cast<const T*>(a.values.data)};
    if (!args_.is_step()) {
      check_range(args_.active, 1, a.dim - 1, fmt::format("{}: active (at dimension {})", function, a.dim));
    }
    arrays_.add(name, a.values, {args_.count, a.dim, a.dim});
    if (options.status) {
      arrays_.add("status", *options.status, {args_.count});
      args_.status = options.status->data;
    }
  }

  /// `wanted` says what `is_valid` means.
  Call& parameter(std::string_view name, double value, bool is_valid, std::string_view wanted) {
    if (!is_valid || !is_finite(value)) {
      arrays_.refuse(fmt::format("{} is {}, but must be finite and {}", name, value, wanted));
    }
    args_.parameter = value;
    return *this;
  }

  Call& results(std::string_view name, Span<Given> array) {
    const Index side = args_.operation == BatchOperation::kSchurComplement ? args_.active : args_.dim;
    arrays_.add(name, array, {args_.count, side, side});
    args_.results = reinterpret_cast<T*>(array.data);
    return *this;
  }

  Call& couplings(Span<Given> array) {
    arrays_.add("couplings", array, {args_.count, args_.dim, args_.dim});
    args_.couplings = reinterpret_cast<T*>(array.data);
    return *this;
  }

  Call& values(Span<double> array) {
    if (args_.operation == BatchOperation::kEigenvalues) {
      arrays_.add("values", array, {args_.count, args_.dim});
    } else {
      arrays_.add("values", array, {args_.count});
    }
    args_.values = array.data;
    return *this;
  }

  void run(const Monitor& monitor) {
    arrays_.in_order([&] {
      if (is_card(device_.parts())) check_kernels(monitor);
      run_chunks(monitor);
    });
    if (bad_items_ == 0) return;
    const std::string others = bad_items_ > 1 ? fmt::format(" ({} of {} are bad)", bad_items_, args_.count) : "";
    arrays_.refuse(fmt::format("item {} {}{}", first_bad_, describe_status(first_status_), others));
  }

 private:
  void check_kernels(const Monitor& monitor) {
    check_first_use(
        device_.parts(),
        fmt::format("{} of {} matrices of dimension {} with {} active", function_, kIsComplex<T> ? "complex" : "real",
                    args_.dim, args_.active),
        [&](Backend& backend) { return try_operation(backend, args_); }, monitor);
  }

  void run_chunks(const Monitor& monitor) {
    BatchedKernels& kernels = backend_.batched();
    const Index capacity = std::min(args_.count, arrays_.chunk_size(args_.dim, sizeof(T)));
    const bool staged = arrays_.are_staged();
    const bool judges = args_.status == nullptr;
    const BatchArgs<T> room = staged || judges ? staging_room(kernels, args_, capacity, staged) : BatchArgs<T>{};
    for (Index first = 0; first < args_.count; first += capacity) {
      report(monitor, {"matrices", first, args_.count});
      BatchArgs<T> chunk = args_.part(first, std::min(capacity, args_.count - first));
      if (staged) {
        run_staged(backend_, chunk, room);
      } else {
        if (judges) chunk.status = room.status;
        kernels.run(chunk);
      }
      if (judges) note_bad_items(room.status, first, chunk.count);
    }
    report(monitor, {"matrices", args_.count, args_.count});
  }

  void note_bad_items(const std::int32_t* status, Index first, Index count) {
    status_.resize(count);
    backend_.copy_out(status_.data(), status, count * Index{sizeof *status});
    backend_.wait();
    for (Index i = 0; i < count; ++i) {
      if (status_[i] == kStatusGood || bad_items_++ > 0) continue;
      first_bad_ = first + i;
      first_status_ = status_[i];
    }
  }

  Device& device_;
  Backend& backend_;
  std::string_view function_;
  CallerArrays arrays_;
  BatchArgs<T> args_;
  std::vector<std::int32_t> status_;  ///< Of a chunk, if the caller keeps none.
  Index bad_items_ = 0;
  Index first_bad_ = 0;
  std::int32_t first_status_ = kStatusGood;
};

}  // namespace

std::string describe_status(std::int32_t status) {
  if (status > 0) return fmt::format("is not positive definite: pivot {} is not positive", status);
  if (status == kStatusGood) return "is good";
  if (status == kStatusNonFinite) return "is not finite: it holds NaN or an infinity";
  if (status == kStatusNotHermitian) return "is not Hermitian (symmetric): its triangles differ beyond the tolerance";
  if (status == kStatusNotTriangular) return "is not lower triangular: set the entries above its diagonal to zero";
  return fmt::format("has the unknown status {}", status);
}

template <Scalar T>
void cholesky(Device& device, MatrixBatch<T> a, Output<T> factors, const BatchOptions& options,
              const Monitor& monitor) {
  Call(device, "cholesky", BatchOperation::kCholesky, a, options).results("factors", factors).run(monitor);
}

template <Scalar T>
void logdet(Device& device, MatrixBatch<T> a, Span<double> values, const BatchOptions& options,
            const Monitor& monitor) {
  Call(device, "logdet", BatchOperation::kLogDet, a, options).values(values).run(monitor);
}

template <Scalar T>
void schur_complement(Device& device, MatrixBatch<T> a, Output<T> complements, const BatchOptions& options,
                      const Monitor& monitor) {
  Call call(device, "schur_complement", BatchOperation::kSchurComplement, a, options);
  call.results("complements", complements).run(monitor);
}

template <Scalar T>
void whiten(Device& device, MatrixBatch<T> a, Output<T> covariances, Output<T> couplings, const BatchOptions& options,
            const Monitor& monitor) {
  Call call(device, "whiten", BatchOperation::kWhiten, a, options);
  call.results("covariances", covariances).couplings(couplings).run(monitor);
}

template <Scalar T>
void eigenvalues(Device& device, MatrixBatch<T> a, Span<double> values, const BatchOptions& options,
                 const Monitor& monitor) {
  Call(device, "eigenvalues", BatchOperation::kEigenvalues, a, options).values(values).run(monitor);
}

template <Scalar T>
void non_standardness(Device& device, MatrixBatch<T> a, Span<double> values, const BatchOptions& options,
                      const Monitor& monitor) {
  Call(device, "non_standardness", BatchOperation::kNonStandardness, a, options).values(values).run(monitor);
}

void clamp_singular_values(Device& device, MatrixBatch<double> c, double floor, Span<double> results,
                           const BatchOptions& options, const Monitor& monitor) {
  Call call(device, "clamp_singular_values", BatchOperation::kClampSingularValues, c, options);
  call.parameter("floor", floor, floor >= 0, "at least 0").results("results", results).run(monitor);
}

void entropy_prox(Device& device, MatrixBatch<double> c, double gamma, Span<double> results,
                  const BatchOptions& options, const Monitor& monitor) {
  Call call(device, "entropy_prox", BatchOperation::kEntropyProx, c, options);
  call.parameter("gamma", gamma, gamma > 0, "positive").results("results", results).run(monitor);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define HAARFLOW_INSTANTIATE_BATCHED(T)                                                                     \
  template void cholesky(Device&, MatrixBatch<T>, Output<T>, const BatchOptions&, const Monitor&);          \
  template void logdet(Device&, MatrixBatch<T>, Span<double>, const BatchOptions&, const Monitor&);         \
  template void schur_complement(Device&, MatrixBatch<T>, Output<T>, const BatchOptions&, const Monitor&);  \
  template void whiten(Device&, MatrixBatch<T>, Output<T>, Output<T>, const BatchOptions&, const Monitor&); \
  template void eigenvalues(Device&, MatrixBatch<T>, Span<double>, const BatchOptions&, const Monitor&);    \
  template void non_standardness(Device&, MatrixBatch<T>, Span<double>, const BatchOptions&, const Monitor&);
// NOLINTEND(bugprone-macro-parentheses)
HAARFLOW_INSTANTIATE_BATCHED(double)
HAARFLOW_INSTANTIATE_BATCHED(std::complex<double>)

}  // namespace haarflow
