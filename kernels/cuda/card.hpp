#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string>
#include <utility>

#include "kernels/api/backend.hpp"
#include "kernels/cuda/devices.hpp"

namespace haarflow::gpu {

class Libraries;

/// The part of the back end that all kernels stand on: one card's memory, its stream and its library handles.
/// Whatever touches the card makes it current first, as the caller may have chosen another since.
class Card : public Backend {
 public:
  Card(int ordinal, bool force_libraries);
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;
  ~Card() override;

  std::string id() const override { return properties_.id(); }
  std::string name() const override { return properties_.name; }
  Index free_memory() const override;
  void* allocate(Index bytes) override;
  void release(void* memory) noexcept override;
  void* allocate_staging(Index bytes) override;
  void release_staging(void* memory) noexcept override;
  void copy_in(void* to, const void* from, Index bytes) override;
  void copy_out(void* to, const void* from, Index bytes) override;
  void wait() override;
  double multiply_add(Index rounds) override;

  bool shares_host_memory() const override { return false; }
  std::string owner(const void* address) const override;
  void wait_for(void* other) override;
  void signal(void* other) override;
  std::shared_ptr<void> allocate_shared(Index bytes) override;
  Index batch_bytes() const override { return Index{256} << 20; }

  bool fall_back() override { return !std::exchange(is_plain_, true); }

  /// Whether the tensor cores are to be left alone.
  bool is_plain() const { return is_plain_; }

  const CardProperties& properties() const { return properties_; }

  /// Whether to take our own kernel that needs this much shared memory, rather than the libraries.
  bool fits_on_chip(Index shared_bytes) const {
    return !force_libraries_ && shared_bytes <= properties_.max_shared_bytes;
  }

  void make_current() const;

  /// The stream, with the card made current.
  cudaStream_t stream() const;

  /// cuBLAS and cuSOLVER on the stream, with the card made current. Each is loaded when it is first used.
  Libraries& libraries();

 private:
  void copy(void* to, const void* from, Index bytes, cudaMemcpyKind kind);
  void finish_quietly() const noexcept;
  cudaEvent_t event();

  CardProperties properties_;
  bool force_libraries_;
  bool is_plain_ = false;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t event_ = nullptr;
  std::unique_ptr<Libraries> libraries_;
};

/// The most that an array can take from a card's free memory, which the driver hands out in pages.
template <class T>
Index footprint(Index size) {
  constexpr Index kPageBytes = Index{2} << 20;
  return round_up(size * Index{sizeof(T)}, kPageBytes);
}

}  // namespace haarflow::gpu
