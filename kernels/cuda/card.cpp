#include "kernels/cuda/card.hpp"

#include "kernels/cuda/libraries.hpp"
#include "kernels/cuda/status.hpp"

namespace haarflow::gpu {

Card::Card(int ordinal, bool force_libraries) : properties_(describe_card(ordinal)), force_libraries_(force_libraries) {
  open_card(properties_);
  check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "create a CUDA stream");
}

Card::~Card() {
  finish_quietly();
  if (event_ != nullptr && cudaEventDestroy(event_) != cudaSuccess) forget_last_error();
  libraries_.reset();
  if (cudaStreamDestroy(stream_) != cudaSuccess) forget_last_error();
}

Index Card::free_memory() const {
  make_current();
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "read the card's free memory");
  return static_cast<Index>(free);
}

void* Card::allocate(Index bytes) {
  make_current();
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocate " + std::to_string(ceil_div(bytes, 1 << 20)) + " MiB on " + id());
  return memory;
}

void Card::release(void* memory) noexcept {
  finish_quietly();  // cudaFree may wait for queued work, but does not promise to.
  if (cudaFree(memory) != cudaSuccess) forget_last_error();
}

void* Card::allocate_staging(Index bytes) {
  make_current();
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes),
        "lock " + std::to_string(ceil_div(bytes, 1 << 20)) + " MiB of the host's memory");
  return memory;
}

void Card::release_staging(void* memory) noexcept {
  finish_quietly();
  if (cudaFreeHost(memory) != cudaSuccess) forget_last_error();
}

void Card::copy_in(void* to, const void* from, Index bytes) { copy(to, from, bytes, cudaMemcpyHostToDevice); }

void Card::copy_out(void* to, const void* from, Index bytes) { copy(to, from, bytes, cudaMemcpyDeviceToHost); }

void Card::wait() {
  try {
    make_current();
  } catch (...) {
    finish_quietly();  // A queued copy must not outlive the caller's array.
    throw;
  }
  check(cudaStreamSynchronize(stream_), "finish the work queued on the card");
}

cudaStream_t Card::stream() const {
  make_current();
  return stream_;
}

Libraries& Card::libraries() {
  make_current();
  if (!libraries_) libraries_ = std::make_unique<Libraries>(stream_);
  return *libraries_;
}

void Card::make_current() const { check(cudaSetDevice(properties_.ordinal), "make the card current"); }

void Card::copy(void* to, const void* from, Index bytes, cudaMemcpyKind kind) {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, kind, stream()), "copy between the host and the card");
}

// A fault in queued work stays with the context, so the next call that can throw still reports it.
void Card::finish_quietly() const noexcept {
  if (cudaSetDevice(properties_.ordinal) != cudaSuccess || cudaStreamSynchronize(stream_) != cudaSuccess) {
    forget_last_error();
  }
}

}  // namespace haarflow::gpu
