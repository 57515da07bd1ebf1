// Runs a kernel's threads as fibers, one block after another.
#pragma once

#include <vector_types.h>

#include <cstddef>

namespace haarflow::simt {

inline constexpr unsigned kWarpSize = 32;
inline constexpr unsigned kMaxBlockThreads = 1024;

/// The order of the blocks of a grid, of the warps of a block, and of the lanes of a warp. A shuffled one is drawn
/// again at every barrier, the same way on every run.
enum class Order { kForward, kReverse, kShuffled };

struct GridShape {
  unsigned blocks;
  unsigned threads;
  std::size_t shared_bytes;
};

/// What the running thread sees.
struct Place {
  uint3 thread;
  uint3 block;
  uint3 block_size;
  uint3 grid_size;
  void* shared;
};

const Place& place();

/// Runs `body(closure)` as every thread. Each block finds its shared memory filled with `shared_fill`.
void run_grid(GridShape shape, Order order, unsigned char shared_fill, void (*body)(const void*), const void* closure);

/// The place of a barrier in the source. Threads that wait for each other must all be at the same one.
struct Site {
  const char* file;
  int line;
};

/// Waits for the whole block, and returns whether any thread's `vote` was set.
bool block_barrier(Site site, bool vote);

/// Waits for the whole warp.
void warp_barrier(Site site);

inline constexpr std::size_t kMaxExchangeBytes = 128;

/// Waits for the whole warp without ordering memory, and returns every lane's `bytes` (whole words), end to end.
const void* exchange_bytes(Site site, const void* mine, std::size_t bytes);

struct Copy {
  float* to;
  const float* from;
};

/// Keeps a copy for the running thread, which must take it back before it returns.
void defer_copy(Copy copy);
/// One of its copies; null pointers if none is left.
Copy take_copy();

/// Faults unless `mask` is full and `width` is a power of 2 up to 32.
void require_whole_warp(Site site, unsigned mask, int width);

}  // namespace haarflow::simt
