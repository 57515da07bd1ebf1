// The two ways in which a thread runs a Program: with an item in each SIMD lane, or one item at a time through LAPACK.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "kernels/api/linalg.hpp"

namespace haarflow::cpu {

/// Some consecutive items of a batch.
struct LinalgTask {
  ScalarType type;
  const linalg::Program& program;
  const linalg::Batch& batch;
  Index first;
  Index end;
  std::byte* workspace;  ///< Aligned to 64 bytes, with room for spare_cells() more than the program has, in each lane.
};

/// The lanes keep a zero and a cell to drop values in. The ZGEMV of OpenBLAS 0.3.21 reads one column past the end.
inline Index spare_cells(const linalg::Program& program) { return program.length + 2; }

struct LaneRunner {
  Index vector_bytes;  ///< 0 for an instruction set that has none.
  void (*run)(const LinalgTask&);
};

void run_with_lapack(const LinalgTask& task);

/// Asks for the next group's input and this one's output, a few lines at each call, so that they arrive while the
/// arithmetic goes on. It spreads them over as many calls as the last group made.
class Prefetcher {
 public:
  struct Stream {
    const void* first = nullptr;
    Index bytes = 0;
  };

  void begin(const std::array<Stream, 2>& streams) {
    streams_ = streams;
    end_ = std::max(streams[0].bytes, streams[1].bytes);
    step_ = round_up(ceil_div(end_, std::max<Index>(calls_, 1)), kLine);
    done_ = calls_ = 0;
  }

  void operator()() {
    ++calls_;
    const Index first = done_;
    done_ = std::min(first + step_, end_);
    for (const Stream stream : streams_) {
      for (Index at = first, end = std::min(done_, stream.bytes); at < end; at += kLine)
        __builtin_prefetch(static_cast<const char*>(stream.first) + at, 0, 2);
    }
  }

 private:
  static constexpr Index kLine = 64;

  std::array<Stream, 2> streams_;
  Index end_ = 0;
  Index step_ = 0;
  Index done_ = 0;
  Index calls_ = 0;
};

}  // namespace haarflow::cpu
