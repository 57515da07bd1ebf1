// Sums over the rows of a batch, in an order that only its sizes decide.
#pragma once

#include <bit>

#include "kernels/cuda/launch.cuh"

namespace haarflow::gpu {

/// The entries of a row-major matrix.
struct MatrixEntries {
  __device__ float operator()(Index row, Index col) const { return values[row * stride + col]; }

  const float* values;
  Index stride;
};

struct StoreSums {
  __device__ void operator()(Index col, float sum) const { sums[col] = sum; }

  float* sums;
};

// A block is a stack of lines of `width` threads. Each line sums every so many rows, and the first sums the lines.
template <class Term, class Store>
__global__ void column_sums_kernel(Index rows, Index cols, int width, Term term, Store store) {
  constexpr int kInFlight = 8;
  auto* sums = static_cast<float*>(shared_memory());
  const auto thread = static_cast<int>(threadIdx.x);
  const int lines = static_cast<int>(blockDim.x) / width;
  for (Index first = Index{blockIdx.x} * width; first < cols; first += Index{gridDim.x} * width) {
    const Index col = first + thread % width;
    float sum = 0;
    for (Index row = thread / width; row < rows && col < cols; row += kInFlight * lines) {
      float terms[kInFlight];
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) terms[k] = row + k * lines < rows ? term(row + k * lines, col) : 0;
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        sum += terms[k];
        // Only after all the loads, which could not be moved past a store.
        if constexpr (requires { term.keep(row, col, sum); }) {
          if (row + k * lines < rows) term.keep(row + k * lines, col, terms[k]);
        }
      }
    }
    if (lines > 1) {
      sums[thread] = sum;
      __syncthreads();
      for (int line = 1; line < lines && thread < width; ++line) sum += sums[line * width + thread];
      __syncthreads();
    }
    if (thread < width && col < cols) store(col, sum);
  }
}

/// Calls store(col, the sum of term(row, col)) for each column. A term that has keep(row, col, value) is told each
/// value.
template <class Term, class Store>
void sum_columns(Card& card, Index rows, Index cols, Term term, Store store) {
  constexpr Index kRowsPerLine = 8;
  constexpr Index kManyColumns = 4096;  // With these, blocks that read whole cache lines are enough to fill a card.
  constexpr Index kBlocksPerMultiprocessor = 8;
  const auto power_of_2 = [](Index size) { return static_cast<Index>(std::bit_ceil<std::uint64_t>(size)); };
  const Index lines = std::min(power_of_2(ceil_div(rows, kRowsPerLine)), Index{cols < kManyColumns ? 32 : 8});
  const Index width = std::clamp(power_of_2(cols), kWarp / lines, kMaxThreads / lines);
  const auto threads = static_cast<int>(lines * width);
  const Index blocks = std::min(ceil_div(cols, width), kBlocksPerMultiprocessor * card.properties().multiprocessors);
  launch(card, column_sums_kernel<Term, Store>, {blocks, threads, threads * Index{sizeof(float)}}, rows, cols,
         static_cast<int>(width), term, store);
}

}  // namespace haarflow::gpu
