#include "kernels/api/blas_lock.hpp"

#include <cblas.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "haarflow/error.hpp"
#include "kernels/api/host_resources.hpp"

// OpenBLAS's pool of work buffers, which keeps what it once mapped.
extern "C" void* blas_memory_alloc(int position);
extern "C" void blas_memory_free(void* buffer);

namespace haarflow::blas {
namespace {

constexpr Index kBufferBytes = Index{129} << 20;
constexpr Index kMostBuffers = 128;

/// Under a limit on address space, up to half of what is left goes to buffers, now, before anything else takes it.
Index claim_buffers() {
  const std::optional<Index> room = free_address_space();
  if (!room) return kMostBuffers;
  if (*room < kBufferBytes) {
    throw InvalidArgument("OpenBLAS needs 129 MiB of memory, and the limit on address space leaves " +
                          std::to_string(*room >> 20) + " MiB; raise it with ulimit -v");
  }
  std::vector<void*> buffers(
      std::clamp<Index>(*room / 2 / kBufferBytes, 1, std::min<Index>(usable_cores(), kMostBuffers)));
  for (void*& buffer : buffers) buffer = blas_memory_alloc(0);
  for (void* buffer : buffers) blas_memory_free(buffer);
  return std::ssize(buffers);
}

}  // namespace

struct Lock::Buffers {
  /// The buffers belong to the process, so their count does too.
  static Buffers& shared() {
    static Buffers buffers;
    return buffers;
  }

  std::mutex mutex;
  std::condition_variable returned;
  Index free = claim_buffers();
  Index locks = 0;
  int callers_threads = 1;  ///< What the rest of the program had set, to be restored after the last lock.
};

Lock::Lock() : buffers_(Buffers::shared()) {
  std::unique_lock lock(buffers_.mutex);
  buffers_.returned.wait(lock, [&] { return buffers_.free > 0; });
  --buffers_.free;
  ++buffers_.locks;
  if (const int threads = openblas_get_num_threads(); threads != 1) {
    buffers_.callers_threads = threads;
    openblas_set_num_threads(1);
  }
}

Lock::~Lock() {
  const std::lock_guard lock(buffers_.mutex);
  ++buffers_.free;
  if (--buffers_.locks == 0) {
    // Any other count than ours is a later choice of the program's.
    const int threads = std::exchange(buffers_.callers_threads, 1);
    if (threads != 1 && openblas_get_num_threads() == 1) openblas_set_num_threads(threads);
  }
  buffers_.returned.notify_one();
}

}  // namespace haarflow::blas
