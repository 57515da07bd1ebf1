// The only file that includes Thrust, which is slow to compile.
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system_error.h>

#include <utility>

#include "kernels/cuda/simt.cuh"
#include "kernels/cuda/status.hpp"
#include "kernels/cuda/whitening/compaction.hpp"

namespace haarflow::gpu {
namespace {

/// Thrust's selection keeps a few words for each tile of some hundred items; this is many times that.
Index scratch_bytes(Index capacity) { return capacity + (Index{64} << 10); }

/// Lends Thrust the scratch memory in place of a cudaMalloc on each call, and allocates only if that does not serve.
class ScratchLender {
 public:
  using value_type = char;

  ScratchLender(Card& card, View<char> scratch) : card_(card), scratch_(scratch) {}

  char* allocate(std::ptrdiff_t bytes) {
    if (bytes <= scratch_.size && !std::exchange(lent_, true)) return scratch_.data;
    return static_cast<char*>(card_.allocate(bytes > 0 ? bytes : 1));
  }

  void deallocate(char* memory, std::size_t /*bytes*/) {
    if (memory == scratch_.data) {
      lent_ = false;
    } else {
      card_.release(memory);
    }
  }

 private:
  Card& card_;
  View<char> scratch_;
  bool lent_ = false;
};

struct GoesOn {
  const double* last_s;
  double stop;

  __host__ __device__ bool operator()(int slot) const { return last_s[slot] > stop; }
};

}  // namespace

Index Compaction::bytes(Index capacity) { return footprint<int>(capacity) + footprint<char>(scratch_bytes(capacity)); }

Compaction::Compaction(Card& card, Index capacity)
    : card_(card), slots_(card, capacity), scratch_(card, scratch_bytes(capacity)) {}

Index Compaction::select(const double* last_s, Index count, double stop) {
  ScratchLender lender(card_, scratch_.view());
  const thrust::counting_iterator<int> first(0);
  try {
    const int* end = thrust::copy_if(thrust::cuda::par(lender).on(card_.stream()), first,
                                     first + static_cast<int>(count), slots_.data(), GoesOn{last_s, stop});
    return end - slots_.data();
  } catch (const thrust::system_error& error) {
    check(static_cast<cudaError_t>(error.code().value()), "list the live trajectories");
    throw;
  }
}

}  // namespace haarflow::gpu
