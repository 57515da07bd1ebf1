// The eigenvalues of tridiagonal matrices. QL takes far less work, and bisection spreads one matrix over many threads.
#include "kernels/cuda/linalg/eigen/stages.hpp"
#include "kernels/cuda/warp.cuh"

namespace haarflow::gpu {
namespace {

/// Above this size, shared memory holds too few threads of QL to keep a multiprocessor busy.
constexpr int kLargestForQl = 128;

/// One of the arrays that a warp's lanes interleave in shared memory: no two lanes ever meet in a bank.
struct LaneArray {
  double* data;

  __device__ double& operator[](int i) const { return data[i * kWarp]; }
};

/// One root-free QL sweep (Pal, Walker and Kahan) from the last row up to row `top`, with Wilkinson's shift. `e` holds
/// squares. A rotation takes one reciprocal, and passes through a split, so that lanes need not look for splits.
__device__ void sweep(LaneArray d, LaneArray e, int top, int dim) {
  constexpr double kCoupling = 1e-60;    // Added to each square, so that none is 0.
  constexpr double kTinyPivot = 1e-160;  // Below it, the limit for a pivot of 0 is exact.
  const double half_gap = (d[top + 1] - d[top]) / 2;
  const double shift = d[top] - e[top] / (half_gap + std::copysign(std::sqrt(half_gap * half_gap + e[top]), half_gap));
  double cosine = 1;  // Both are squares.
  double sine = 0;
  double gamma = d[dim - 1] - shift;
  double pivot = gamma * gamma;
  double next_alpha = d[dim - 2];
  double next_square = e[dim - 2];
  for (int i = dim - 2; i >= top; --i) {
    const double alpha = next_alpha;
    const double square = next_square + kCoupling;
    if (i > top) {
      next_alpha = d[i - 1];
      next_square = e[i - 1];
    }
    const double sum = pivot + square;
    e[i + 1] = sine * sum;
    const bool tiny = pivot < kTinyPivot;
    const double divisor = tiny ? kTinyPivot : pivot;
    const double reciprocal = 1 / (sum * divisor);
    const double limit = cosine * square;
    cosine = pivot * (divisor * reciprocal);
    sine = square * (divisor * reciprocal);
    const double last_gamma = gamma;
    gamma = cosine * (alpha - shift) - sine * last_gamma;
    d[i + 1] = last_gamma + (alpha - gamma);
    pivot = tiny ? limit : gamma * gamma * (sum * sum * reciprocal);
  }
  e[top] = sine * pivot;
  d[top] = shift + gamma;
}

/// Leaves the eigenvalues in `d`, in any order. The matrix's norm is at least 1, or else it is nothing but rounding.
__device__ bool converge(LaneArray d, LaneArray e, int dim) {
  constexpr double kNegligibleSquare = 0x1p-106;
  constexpr int kSweepsPerValue = 30;
  int top = 0;
  for (int sweeps = 0; sweeps < kSweepsPerValue * dim; ++sweeps) {
    while (top < dim - 1 && e[top] <= kNegligibleSquare * (1 + d[top] * d[top])) ++top;
    if (top == dim - 1) return true;
    sweep(d, e, top, dim);
  }
  return false;
}

// One warp for each block, and one lane for each matrix.
__global__ void __launch_bounds__(kWarp) ql_kernel(Tridiagonals matrices, Index count, ValueRows values) {
  const Index n = first_element();
  if (n >= count) return;
  const int dim = matrices.dim;
  const LaneArray d{static_cast<double*>(shared_memory()) + own_lane()};
  const LaneArray e{&d[dim]};
  const double scale = matrices.scale(n);
  bool solved = scale > 0;
  if (solved) {
#pragma unroll 8
    for (int i = 0; i < 2 * dim; ++i) d[i] = __ldg(matrices.diagonal(n) + i);  // Both arrays.
    solved = converge(d, e, dim);
  }
  // Each value goes to the place of its rank: unlike a sort, this keeps the lanes together.
  for (int i = 0; i < dim; ++i) {
    if (!solved) {
      values.row(n)[i] = kNaN;
      continue;
    }
    const double value = d[i];
    int rank = 0;
    for (int j = 0; j < i; ++j) rank += d[j] <= value ? 1 : 0;
    for (int j = i + 1; j < dim; ++j) rank += d[j] < value ? 1 : 0;
    values.row(n)[rank] = value * scale;
  }
}

/// Sturm's count of the eigenvalues below x.
__device__ int count_below(const double* d, const double* e, int dim, double x) {
  constexpr double kSmallestPivot = 1e-280;
  int count = 0;
  double pivot = 1;
  for (int i = 0; i < dim; ++i) {
    pivot = d[i] - x - (i > 0 ? e[i - 1] / pivot : 0);
    if (std::fabs(pivot) < kSmallestPivot) pivot = -kSmallestPivot;
    count += pivot < 0 ? 1 : 0;
  }
  return count;
}

// One thread for each eigenvalue. Those of a matrix halve the same interval, so they end in order.
__global__ void bisection_kernel(Index elements, Tridiagonals matrices, ValueRows values) {
  constexpr int kHalvings = 56;
  const int dim = matrices.dim;
  for (Index element = first_element(); element < elements; element += element_step()) {
    const Index n = element / dim;
    const auto rank = static_cast<int>(element % dim);
    const double* d = matrices.diagonal(n);
    const double* e = matrices.squares(n);
    const double scale = matrices.scale(n);
    double middle = 0;
    if (scale > 0) {
      double radius = 0;  // At least Gershgorin's.
      for (int i = 0; i < dim; ++i) radius = std::fmax(radius, std::fabs(d[i]));
      double square = 0;
      for (int i = 0; i + 1 < dim; ++i) square = std::fmax(square, e[i]);
      radius += 2 * std::sqrt(square);
      double low = -radius;
      double high = radius;
      for (int halving = 0; halving < kHalvings; ++halving) {
        (count_below(d, e, dim, middle) > rank ? high : low) = middle;
        middle = (low + high) / 2;
      }
    }
    values.row(n)[rank] = middle * scale;
  }
}

}  // namespace

void solve_tridiagonals(Card& card, Tridiagonals matrices, Index count, ValueRows values) {
  const Index shared_bytes = Index{2 * sizeof(double)} * kWarp * matrices.dim;
  if (matrices.dim <= kLargestForQl && card.fits_on_chip(shared_bytes)) {
    launch(card, ql_kernel, {ceil_div(count, kWarp), kWarp, shared_bytes}, matrices, count, values);
  } else {
    launch_elementwise(card, bisection_kernel, count * matrices.dim, matrices, values);
  }
}

}  // namespace haarflow::gpu
