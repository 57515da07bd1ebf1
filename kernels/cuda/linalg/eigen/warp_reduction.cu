// Householder's reduction of a small matrix to tridiagonal form, in the registers of a group of lanes.
//
// Lane l holds rows l, l + Lanes, ..., so no product crosses lanes, and one broadcast from shared memory serves several
// rows and several matrices. Registers take only fixed indices. So each step moves the rows left by one as it updates
// them, the pivot is always column 0, and the same code serves kPhase steps before a narrower one takes over.
#include "kernels/cuda/linalg/eigen/stages.hpp"
#include "kernels/cuda/linalg/reflector.cuh"

namespace haarflow::gpu {
namespace {

constexpr int kPhase = 8;

/// A matrix padded with zeros to N x N.
template <class T, int N, int Lanes>
class GroupMatrix {
 public:
  static constexpr int kLanes = Lanes;

  /// The group's shared memory. Rows are aligned for 16-byte loads, and neighbouring groups start on different banks.
  struct alignas(16) Shared {
    T upper[N][N + 2];  ///< The transpose of the lower triangle.
    T x[N];
    T p[N];
    double padding[4];
  };

  __device__ explicit GroupMatrix(Shared& shared) : shared_(shared), lane_(own_lane() % Lanes) {}

  /// Copies a lower triangle to shared memory. Neighbouring lanes read neighbouring entries.
  __device__ __forceinline__ void stage(const T* matrix, int dim, int stride) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        a_[r][i] = r * Lanes <= i && row(r) <= i && i < dim ? matrix[i * stride + row(r)] : T(0);
      }
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        if (r * Lanes <= i && row(r) < N) shared_.upper[row(r)][i] = a_[r][i];
        a_[r][i] = 0;
      }
    }
    __syncwarp();
  }

  /// Takes the staged triangle as half of the matrix, and returns the scale that it has divided by.
  __device__ __forceinline__ double mirror() {
    double largest = 0;
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const int i = row(r) < N ? row(r) : 0;  // Lanes past the matrix repeat a row, to no effect.
#pragma unroll
      for (int c = 0; c < N; ++c) {
        const T stored = c <= i ? shared_.upper[c][i] : conj(shared_.upper[i][c]);
        largest = std::fmax(largest, largest_part(stored));
        a_[r][c] = c == i ? T(real(stored)) : stored;
      }
    }
    const double scale = scale_for(max_over_lanes<Lanes>(largest));
    const double inverse = 1 / scale;
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
#pragma unroll
      for (int c = 0; c < N; ++c) a_[r][c] = a_[r][c] * inverse;
    }
    return scale;
  }

  /// Takes the staged triangle as L, and adds the products of its columns from First on to L L*.
  template <int First = 0>
  __device__ __forceinline__ void multiply() {
#pragma unroll 1
    for (int k = First; k < First + kPhase; ++k) {
      const T* column = shared_.upper[k];
#pragma unroll
      for (int r = First / Lanes; r < kRows; ++r) {
        const T own = row(r) >= First && row(r) < N ? column[row(r)] : T(0);
#pragma unroll
        for (int c = First; c < N; ++c) a_[r][c] = add_product(a_[r][c], own, conj(column[c]));
      }
    }
    if constexpr (First + kPhase < N) multiply<First + kPhase>();
  }

  /// Takes the steps from First on. If `stores`, it writes the diagonal and the squares of the entries beside it.
  template <int First = 0>
  __device__ __forceinline__ void reduce(int dim, bool stores, double* diagonal, double* squares) {
#pragma unroll 1
    for (int k = First; k < First + kPhase && k < dim; ++k) {
      if (stores && row(First / Lanes) == k) diagonal[k] = real(a_[First / Lanes][0]);
      if (k == dim - 1) return;
      const double below = step<First>(k);
      if (stores && lane_ == 0) squares[k] = below;
    }
    if constexpr (First + kPhase < N) reduce<First + kPhase>(dim, stores, diagonal, squares);
  }

 private:
  static constexpr int kRows = (N + Lanes - 1) / Lanes;

  __device__ int row(int r) const { return r * Lanes + lane_; }

  /// Puts row r's entry of a vector where the column of that number now lies. Finished rows hold 0, and wrap round to
  /// the columns past the matrix.
  template <int First>
  __device__ __forceinline__ void publish(T* vector, int r, int k, T value) const {
    const int place = row(r) - k;
    if (row(r) >= First && row(r) < N) vector[place >= 0 ? place : place + N - First] = value;
  }

  /// A <- H A H, for the reflector H of x, the column below entry (k, k). Returns |x|². With p = weight A v and
  /// q = p - weight (v* p) v, that is A - q v* - v p*.
  template <int First>
  __device__ __forceinline__ double step(int k) {
    constexpr int kWidth = N - First;
    constexpr int kTop = First / Lanes;
    T v[kRows];
    T p[kRows];
    double squares = 0;
#pragma unroll
    for (int r = kTop; r < kRows; ++r) {
      v[r] = row(r) > k && row(r) < N ? a_[r][0] : T(0);
      squares += abs2(v[r]);
      publish<First>(shared_.x, r, k, v[r]);
      p[r] = 0;
    }
    __syncwarp();

    // Only column 1 needs the reflector, so the others do not wait for its root and its division.
    squares = sum_over_lanes<Lanes>(squares);
#pragma unroll
    for (int c = 2; c < kWidth; ++c) {
#pragma unroll
      for (int r = kTop; r < kRows; ++r) p[r] = add_product(p[r], a_[r][c], shared_.x[c]);
    }
    const Reflector<T> h(shared_.x[1], squares);
    double along = 0;
#pragma unroll
    for (int r = kTop; r < kRows; ++r) {
      if (row(r) == k + 1) v[r] = h.head;
      p[r] = row(r) > k && row(r) < N ? add_product(p[r], a_[r][1], h.head) * h.weight : T(0);
      along += real(conj(v[r]) * p[r]);
      publish<First>(shared_.p, r, k, p[r]);
    }
    __syncwarp();

    along = sum_over_lanes<Lanes>(along) * h.weight;
#pragma unroll
    for (int r = kTop; r < kRows; ++r) p[r] -= v[r] * along;
#pragma unroll
    for (int c = 1; c < kWidth; ++c) {
      const T v_c = -conj(c == 1 ? h.head : shared_.x[c]);
      const T p_c = -conj(shared_.p[c]);
#pragma unroll
      for (int r = kTop; r < kRows; ++r) a_[r][c - 1] = add_product(add_product(a_[r][c], v[r], p_c), p[r], v_c);
    }
#pragma unroll
    for (int r = kTop; r < kRows; ++r) a_[r][kWidth - 1] = 0;
    __syncwarp();
    return squares;
  }

  Shared& shared_;
  int lane_;
  T a_[kRows][N];
};

// One warp for each block, and a group of its lanes for each matrix.
template <class T, class Matrix>
__global__ void __launch_bounds__(kWarp) warp_reduction_kernel(Hermitians<T> matrices, Tridiagonals out) {
  const int group = own_lane() / Matrix::kLanes;
  const Index n = Index{blockIdx.x} * (kWarp / Matrix::kLanes) + group;
  const bool wanted = matrices.items.wants(n);
  double scale = 1;
  if (__any_sync(kAllLanes, wanted)) {
    Matrix matrix(static_cast<typename Matrix::Shared*>(shared_memory())[group]);
    matrix.stage(wanted ? matrices.matrix(n) : matrices.data, wanted ? matrices.dim : 0, matrices.stride);
    if (matrices.factored) {
      matrix.multiply();
    } else {
      scale = matrix.mirror();
    }
    matrix.reduce(matrices.dim, wanted, out.diagonal(wanted ? n : 0), out.squares(wanted ? n : 0));
  }
  if (n < matrices.items.count && own_lane() % Matrix::kLanes == 0) out.scale(n) = wanted ? scale : kNaN;
}

/// Calls visit() with a null pointer to the layout for this size: the fewest lanes that keep a lane's share in 144 of
/// its 255 registers.
template <class T, class Visit>
auto with_layout(int dim, Visit visit) {
  if (dim <= 8) return visit(static_cast<GroupMatrix<T, 8, 8>*>(nullptr));
  if (dim <= 16) return visit(static_cast<GroupMatrix<T, 16, 8>*>(nullptr));
  if (dim <= 24) return visit(static_cast<GroupMatrix<T, 24, kIsComplex<T> ? 32 : 8>*>(nullptr));
  return visit(static_cast<GroupMatrix<T, kLargestInWarp, kIsComplex<T> ? 32 : 16>*>(nullptr));
}

}  // namespace

template <class T>
Index reduce_in_warps_bytes(int dim) {
  return with_layout<T>(
      dim, []<class Matrix>(Matrix*) { return kWarp / Matrix::kLanes * Index{sizeof(typename Matrix::Shared)}; });
}

template <class T>
void reduce_in_warps(Card& card, const Hermitians<T>& matrices, Tridiagonals out) {
  with_layout<T>(matrices.dim, [&]<class Matrix>(Matrix*) {
    const Grid grid{ceil_div(matrices.items.count, kWarp / Matrix::kLanes), kWarp,
                    reduce_in_warps_bytes<T>(matrices.dim)};
    launch(card, warp_reduction_kernel<T, Matrix>, grid, matrices, out);
  });
}

template Index reduce_in_warps_bytes<double>(int);
template Index reduce_in_warps_bytes<Complex>(int);
template void reduce_in_warps(Card&, const Hermitians<double>&, Tridiagonals);
template void reduce_in_warps(Card&, const Hermitians<Complex>&, Tridiagonals);

}  // namespace haarflow::gpu
