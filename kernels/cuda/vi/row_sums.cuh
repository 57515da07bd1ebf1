// A logistic model's pass over its rows.
#pragma once

#include "kernels/common/vi/member.hpp"
#include "kernels/common/vi/quadrature.hpp"
#include "kernels/cuda/tile.cuh"
#include "kernels/cuda/warp.cuh"

namespace haarflow::gpu::rows {

using Real = double;
using std::exp, std::fabs, std::fmax, std::fmin, std::log1p, std::sqrt;

__device__ inline Real real_of(double x) { return x; }
__device__ inline Real mul_add(Real a, Real b, Real c) { return a * b + c; }
__device__ inline Real choose(bool condition, Real yes, Real no) { return condition ? yes : no; }
__device__ inline bool any_of(bool condition) { return condition; }

#define HAARFLOW_REAL_FUNCTION __device__ inline
#include "kernels/common/vi/expectations-inl.hpp"
#undef HAARFLOW_REAL_FUNCTION

/// A block has a thread for each of so many rows at a time, and holds their P, W and S.
inline constexpr int kThreads = 128;
inline constexpr Index kSharedBytes = 3 * kThreads * Index{sizeof(double)};

/// The signed rows, twice, so that each of the two products reads whole cache lines.
struct Table {
  Index rows;
  const double* by_row;     ///< (rows, dim).
  const double* by_column;  ///< (dim, rows).
  RowParts parts;
};

/// s² = |Lᵀ z|², by one thread, for the z whose entries are `stride` apart.
__device__ inline double variance_of(const double* z, Index stride, const double* l, int dim) {
  constexpr int kColumns = 8;
  double variance = 0;
  for (int first = 0; first < dim; first += kColumns) {
    double sums[kColumns] = {};
    for (int k = first; k < dim; ++k) {
      const double entry = z[k * stride];
#pragma unroll
      for (int c = 0; c < kColumns; ++c) {
        if (first + c <= k) sums[c] += entry * l[k * dim + first + c];
      }
    }
#pragma unroll
    for (const double sum : sums) variance += sum * sum;
  }
  return variance;
}

/// Adds `count` rows to the lines of the RowSums, or starts them. A thread keeps a tile of them in registers.
__device__ inline void add_lines(const double* z, int count, int dim, const double* sigmoids, const double* slopes,
                                 bool starts, double* out) {
  constexpr int kSide = 4;
  const int across = (dim + kSide - 1) / kSide;
  for (int tile = own_row(); tile < (dim / kSide + 1) * across; tile += kThreads) {
    const int top = tile / across * kSide;
    const int left = tile % across * kSide;
    if (left + kSide < top) continue;
    double sums[kSide][kSide] = {};
    for (int i = 0; i < count; ++i) {
      const double* row = z + i * dim;
#pragma unroll
      for (int line = 0; line < kSide; ++line) {
        const int j = top + line - 1;
        const double weighted = j < 0 ? sigmoids[i] : slopes[i] * row[j < dim ? j : 0];
#pragma unroll
        for (int c = 0; c < kSide; ++c) sums[line][c] += weighted * row[left + c < dim ? left + c : 0];
      }
    }
#pragma unroll
    for (int line = 0; line < kSide; ++line) {
#pragma unroll
      for (int c = 0; c < kSide; ++c) {
        const int at = (top + line) * dim + left + c;
        if (top + line <= dim && left + c < dim) out[at] = (starts ? 0 : out[at]) + sums[line][c];
      }
    }
  }
}

/// By a block of kThreads: writes the RowSums of one part.
template <bool kWithSoftplus>
__device__ void sum_part(const Quadrature& rule, const Table& table, Index part, ViMember member, int dim,
                         double* out) {
  SharedArrays shared;
  double* sigmoids = shared.take<double>(kThreads);
  double* slopes = shared.take<double>(kThreads);
  double* softplus = shared.take<double>(kThreads);
  const int own = own_row();
  softplus[own] = 0;
  const Index begin = part * table.parts.length;
  const Index end = begin + table.parts.length < table.rows ? begin + table.parts.length : table.rows;
  for (Index first = begin; first < end; first += kThreads) {
    const int count = end - first < kThreads ? static_cast<int>(end - first) : kThreads;
    if (own < count) {
      const double* z = table.by_column + first + own;
      double mean = 0;
      for (int k = 0; k < dim; ++k) mean += z[k * table.rows] * member.mean()[k];
      const Expectations found =
          expectations<kWithSoftplus>(rule, mean, variance_of(z, table.rows, member.triangle(), dim));
      sigmoids[own] = found.sigmoid;
      slopes[own] = found.slope;
      if constexpr (kWithSoftplus) softplus[own] += found.softplus;
    }
    __syncthreads();
    add_lines(table.by_row + first * dim, count, dim, sigmoids, slopes, first == begin, out);
    __syncthreads();
  }
  if constexpr (kWithSoftplus) {
    const double total = sum_in_warp(0, kThreads, [&](int i) { return softplus[i]; });
    if (own == 0) out[RowSums::size(dim) - 1] = total;
  }
}

}  // namespace haarflow::gpu::rows
