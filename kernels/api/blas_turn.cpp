#include "kernels/api/blas_turn.hpp"

#include <cblas.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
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

// The buffers belong to the process, so their count does too.
struct Buffers {
  std::mutex mutex;
  std::condition_variable returned;
  Index free = claim_buffers();
};

Buffers& buffers() {
  static Buffers shared;
  return shared;
}

}  // namespace

Turn::Turn() {
  Buffers& shared = buffers();
  std::unique_lock lock(shared.mutex);
  shared.returned.wait(lock, [&] { return shared.free > 0; });
  --shared.free;
  if (openblas_get_num_threads() != 1) openblas_set_num_threads(1);
}

Turn::~Turn() {
  Buffers& shared = buffers();
  const std::lock_guard lock(shared.mutex);
  ++shared.free;
  shared.returned.notify_one();
}

}  // namespace haarflow::blas
