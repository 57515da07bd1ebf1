// Each warp runs to its next block barrier before another starts, and each lane to its next barrier or exchange, so
// threads drift as far apart as CUDA lets them.
#include "tests/simt/scheduler.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "tests/simt/fault.hpp"
#include "tests/simt/fiber.hpp"

namespace haarflow::simt {
namespace {

/// What a ThreadSanitizer clock hangs on. A barrier has two, used in turn: with one, a thread that leaves late would
/// learn what an early one has done since, and the race between them would be missed.
struct Clocks {
  char turn[2];
};

void release(void* clock) {
  if (has_tsan()) __tsan_release(clock);
}

void acquire(void* clock) {
  if (has_tsan()) __tsan_acquire(clock);
}

enum class Stop { kExited, kBlockBarrier, kWarpBarrier, kExchange };

/// The values of a warp's exchange. There are two, used in turn, as one lane writes the next while others still read.
struct Mailboxes {
  alignas(std::max_align_t) unsigned turn[2][kWarpSize * kMaxExchangeBytes / sizeof(unsigned)];
};

constexpr unsigned kMaxCopies = 128;

void thread_main(void* argument);

struct Thread {
  Fiber fiber{thread_main, this};
  Stop stop = Stop::kExited;
  Site site = {};
  unsigned block_barriers = 0;
  unsigned warp_barriers = 0;
  unsigned exchanges = 0;
  unsigned pending_copies = 0;
  Copy copies[kMaxCopies] = {};
};

/// The one grid that runs at a time. Plain data, as fibers must not reach instrumented library code through it.
struct Running {
  Thread* threads[kMaxBlockThreads];  // Made when first needed, and kept for every later launch.
  Place place;
  void (*body)(const void*);
  const void* closure;
  bool votes;
  bool tally;
  char begin_clock;
  char end_clock;
  Clocks block_clocks;
  Clocks warp_clocks[kMaxBlockThreads / kWarpSize];
  Mailboxes mailboxes[kMaxBlockThreads / kWarpSize];
};
Running running;

void thread_main(void* argument) {
  Thread& self = *static_cast<Thread*>(argument);
  while (true) {
    acquire(&running.begin_clock);
    self.block_barriers = 0;
    self.warp_barriers = 0;
    self.exchanges = 0;
    running.body(running.closure);
    if (self.pending_copies > 0) fault("a thread returned with copies that it never waited for");
    release(&running.end_clock);
    self.stop = Stop::kExited;
    self.fiber.suspend();
  }
}

void wait_at(Thread& self, Stop stop, Site site, void* clock) {
  self.stop = stop;
  self.site = site;
  release(clock);
  self.fiber.suspend();
  acquire(clock);
}

std::string describe(Site site) { return std::string(site.file) + ":" + std::to_string(site.line); }

std::string describe(unsigned index) {
  const Thread& thread = *running.threads[index];
  const std::string who = "thread " + std::to_string(index);
  if (thread.stop == Stop::kExited) return who + " has returned";
  return who + " waits at " + describe(thread.site);
}

void require_together(unsigned first, unsigned second) {
  const Thread& a = *running.threads[first];
  const Thread& b = *running.threads[second];
  if (a.stop == b.stop && (a.stop == Stop::kExited || (a.site.line == b.site.line && a.site.file == b.site.file)))
    return;
  const std::string kind = a.stop == Stop::kExchange || b.stop == Stop::kExchange ? "collective" : "barrier";
  fault("divergent " + kind + " in block " + std::to_string(running.place.block.x) + ": " + describe(first) + ", but " +
        describe(second));
}

class Scheduler {
 public:
  Scheduler(unsigned threads, Order order) : threads_(threads), order_(order) {}

  /// Fills `indices` with 0, 1, ... in the order wanted.
  std::span<unsigned> arrange(std::span<unsigned> indices) {
    std::iota(indices.begin(), indices.end(), 0U);
    if (order_ == Order::kReverse) std::reverse(indices.begin(), indices.end());
    if (order_ == Order::kShuffled) std::shuffle(indices.begin(), indices.end(), random_);
    return indices;
  }

  void run_block() {
    unsigned warps[kMaxBlockThreads / kWarpSize];
    release(&running.begin_clock);
    do {
      running.votes = false;
      for (const unsigned warp : arrange({warps, (threads_ + kWarpSize - 1) / kWarpSize})) run_warp(warp * kWarpSize);
      for (unsigned first = kWarpSize; first < threads_; first += kWarpSize) require_together(0, first);
      running.tally = running.votes;
    } while (running.threads[0]->stop != Stop::kExited);
    acquire(&running.end_clock);
  }

 private:
  void run_warp(unsigned first) {
    const unsigned size = std::min(kWarpSize, threads_ - first);
    unsigned lanes[kWarpSize];
    do {
      for (const unsigned lane : arrange({lanes, size})) {
        running.place.thread.x = first + lane;
        running.threads[first + lane]->fiber.resume();
      }
      for (unsigned lane = 1; lane < size; ++lane) require_together(first, first + lane);
    } while (running.threads[first]->stop == Stop::kWarpBarrier || running.threads[first]->stop == Stop::kExchange);
  }

  unsigned threads_;
  Order order_;
  std::minstd_rand random_;
};

}  // namespace

const Place& place() { return running.place; }

void run_grid(GridShape shape, Order order, unsigned char shared_fill, void (*body)(const void*), const void* closure) {
  for (Thread*& thread : std::span(running.threads, shape.threads)) {
    if (thread == nullptr) thread = new Thread;
  }
  // At its exact size, so that AddressSanitizer sees the first byte past it.
  const std::unique_ptr<void, decltype(&std::free)> shared(std::malloc(shape.shared_bytes), &std::free);
  running.body = body;
  running.closure = closure;
  running.place = {.thread = {0, 0, 0},
                   .block = {0, 0, 0},
                   .block_size = {shape.threads, 1, 1},
                   .grid_size = {shape.blocks, 1, 1},
                   .shared = shape.shared_bytes > 0 ? shared.get() : nullptr};
  Scheduler scheduler(shape.threads, order);
  std::vector<unsigned> blocks(shape.blocks);
  for (const unsigned block : scheduler.arrange(blocks)) {
    if (shape.shared_bytes > 0) std::memset(shared.get(), shared_fill, shape.shared_bytes);
    running.place.block.x = block;
    scheduler.run_block();
  }
}

bool block_barrier(Site site, bool vote) {
  Thread& self = *running.threads[running.place.thread.x];
  running.votes |= vote;
  wait_at(self, Stop::kBlockBarrier, site, &running.block_clocks.turn[self.block_barriers++ % 2]);
  return running.tally;
}

void warp_barrier(Site site) {
  Thread& self = *running.threads[running.place.thread.x];
  Clocks& clocks = running.warp_clocks[running.place.thread.x / kWarpSize];
  wait_at(self, Stop::kWarpBarrier, site, &clocks.turn[self.warp_barriers++ % 2]);
}

const void* exchange_bytes(Site site, const void* mine, std::size_t bytes) {
  const unsigned thread = running.place.thread.x;
  if ((thread | (kWarpSize - 1)) >= running.place.block_size.x) fault("part of a warp is missing at " + describe(site));
  Thread& self = *running.threads[thread];
  unsigned* mailbox = running.mailboxes[thread / kWarpSize].turn[self.exchanges++ % 2];
  // Volatile, lest this become a call of memcpy, which ThreadSanitizer watches even here.
  const std::size_t words = bytes / sizeof(unsigned);
  volatile unsigned* own = mailbox + thread % kWarpSize * words;
  for (std::size_t word = 0; word < words; ++word) own[word] = static_cast<const unsigned*>(mine)[word];
  self.stop = Stop::kExchange;
  self.site = site;
  self.fiber.suspend();
  return mailbox;
}

void defer_copy(Copy copy) {
  Thread& self = *running.threads[running.place.thread.x];
  if (self.pending_copies == kMaxCopies) fault("so many copies of one thread are not emulated");
  self.copies[self.pending_copies++] = copy;
}

Copy take_copy() {
  Thread& self = *running.threads[running.place.thread.x];
  return self.pending_copies > 0 ? self.copies[--self.pending_copies] : Copy{nullptr, nullptr};
}

void require_whole_warp(Site site, unsigned mask, int width) {
  if (mask != ~0U) fault("only the full mask is emulated, at " + describe(site));
  if (!std::has_single_bit<unsigned>(width) || width > int{kWarpSize}) fault("no such width, at " + describe(site));
}

}  // namespace haarflow::simt
