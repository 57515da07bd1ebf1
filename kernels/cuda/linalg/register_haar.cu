// Haar matrices by Householder's LQ in registers, with the reflectors and the phase fix of householder.cuh.
//
// The matrix is padded with zeros to 8 x 8 tiles, and warps take the rows of tiles in turn. Lane l holds entries 2t and
// 2t + 1 of row g of each tile, with g = l / 4 and t = l % 4. So a lane needs a quarter of each reflector, which serves
// all its rows. Registers take only fixed indices: each phase, a column of tiles, has its own, narrower code.
#include "kernels/cuda/linalg/haar.cuh"
#include "kernels/cuda/linalg/haar.hpp"
#include "kernels/cuda/linalg/reflector.cuh"

namespace haarflow::gpu {
namespace {

constexpr int kSide = 8;
constexpr int kLanesPerRow = 4;

template <class T, int Tiles, int Warps>
class RegisterMatrix {
 public:
  static constexpr int kSize = Tiles * kSide;
  static constexpr int kThreads = Warps * kWarp;

  struct alignas(16) Shared {
    T rows[kSize][kSize];  ///< The Gaussian matrix; then, from row k's diagonal tile on, the x of reflector k.
    T heads[kSize];
    double weights[kSize];
  };

  __device__ RegisterMatrix(Shared& shared, int dim) : shared_(shared), dim_(dim) {}

  /// It ends with a barrier.
  __device__ __forceinline__ void load() {
    for_each([&](T& entry, int i, int j) { entry = i < dim_ && j < dim_ ? shared_.rows[i][j] : T(0); });
    __syncthreads();
  }

  /// Finds the reflectors, from this phase on. It ends with a barrier.
  template <int Phase = 0>
  __device__ __forceinline__ void factor() {
#pragma unroll 1
    for (int k = Phase * kSide; k < (Phase + 1) * kSide && k < dim_; ++k) {
      if (row(Phase / Warps) == k) {
#pragma unroll
        for (int c = 2 * Phase; c < kColumns; ++c) {
          shared_.rows[k][column(c)] = c >= 2 * Phase + 2 || column(c) >= k ? a_[Phase / Warps][c] : T(0);
        }
      }
      __syncthreads();
      T v[kColumns];
      double squares[2] = {};
#pragma unroll
      for (int c = 2 * Phase; c < kColumns; ++c) {
        v[c] = shared_.rows[k][column(c)];
        squares[c % 2] += abs2(v[c]);
      }
      const Reflector<T> h(shared_.rows[k][k], sum_over_lanes<kLanesPerRow>(squares[0] + squares[1]));
      if (threadIdx.x == 0) {
        shared_.heads[k] = h.head;
        shared_.weights[k] = h.weight;
      }
      reflect<Phase>(k, v, h.head, h.weight);
    }
    if constexpr (Phase + 1 < Tiles) {
      factor<Phase + 1>();
    } else {
      __syncthreads();
    }
  }

  /// Row i of Q is -s_i e_i H_i ... H_0. If `special`, row 0 is negated where that makes the determinant 1.
  __device__ __forceinline__ void form_q(bool special) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      T fix = row(r) < dim_ ? -phase(shared_.heads[row(r)]) : T(0);
      if (r == 0 && special && row(r) == 0) fix = fix * determinant_of_q(shared_.heads, shared_.weights, dim_);
#pragma unroll
      for (int c = 0; c < kColumns; ++c) a_[r][c] = c / 2 / Warps == r && column(c) == row(r) ? fix : T(0);
    }
    reflect_back<Tiles - 1>();
  }

  __device__ __forceinline__ void store(T* out, int stride) {
    for_each([&](T& entry, int i, int j) {
      if (i < dim_ && j < dim_) out[i * stride + j] = entry;
    });
  }

 private:
  static_assert(Tiles % Warps == 0);
  static constexpr int kRows = Tiles / Warps;
  static constexpr int kColumns = 2 * Tiles;

  __device__ static int row(int r) { return r * Warps * kSide + static_cast<int>(threadIdx.x / kLanesPerRow); }
  __device__ static int column(int c) {
    return c / 2 * kSide + static_cast<int>(threadIdx.x % kLanesPerRow) * 2 + c % 2;
  }

  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
#pragma unroll
      for (int c = 0; c < kColumns; ++c) visit(a_[r][c], row(r), column(c));
    }
  }

  /// Each row from this phase's tile on becomes row H_k. `v` comes as x, and gets its head here.
  template <int Phase>
  __device__ __forceinline__ void reflect(int k, T (&v)[kColumns], T head, double weight) {
    if (column(2 * Phase) == k) v[2 * Phase] = head;
    if (column(2 * Phase + 1) == k) v[2 * Phase + 1] = head;
    T dots[kRows];
#pragma unroll
    for (int r = Phase / Warps; r < kRows; ++r) {
      dots[r] = 0;
#pragma unroll
      for (int c = kColumns - 1; c >= 2 * Phase; --c) dots[r] = add_product(dots[r], a_[r][c], conj(v[c]));
    }
#pragma unroll
    for (int r = Phase / Warps; r < kRows; ++r) dots[r] = sum_over_lanes<kLanesPerRow>(dots[r]) * -weight;
#pragma unroll
    for (int r = Phase / Warps; r < kRows; ++r) {
#pragma unroll
      for (int c = 2 * Phase; c < kColumns; ++c) a_[r][c] = add_product(a_[r][c], dots[r], v[c]);
    }
  }

  template <int Phase>
  __device__ __forceinline__ void reflect_back() {
#pragma unroll 1
    for (int k = (dim_ < (Phase + 1) * kSide ? dim_ : (Phase + 1) * kSide) - 1; k >= Phase * kSide; --k) {
      T v[kColumns];
#pragma unroll
      for (int c = 2 * Phase; c < kColumns; ++c) v[c] = shared_.rows[k][column(c)];
      reflect<Phase>(k, v, shared_.heads[k], shared_.weights[k]);
    }
    if constexpr (Phase > 0) reflect_back<Phase - 1>();
  }

  Shared& shared_;
  int dim_;
  T a_[kRows][kColumns];
};

// One block for each matrix. Only the finished Q crosses global memory.
template <class T, class Matrix>
__global__ void __launch_bounds__(Matrix::kThreads, 1) register_haar_kernel(Draw draw, T* rotations) {
  auto& shared = *static_cast<typename Matrix::Shared*>(shared_memory());
  const auto dim = static_cast<int>(draw.dim);
  const StreamId id = draw.id(blockIdx.x);
  const auto elements = static_cast<int>(dim * blocks_per_row<T>(dim));
#pragma unroll 2
  for (int element = own_row(); element < elements; element += Matrix::kThreads) {
    draw_normals(draw.seed, id, element, dim, static_cast<T*>(shared_memory()), Matrix::kSize);
  }
  __syncthreads();
  Matrix matrix(shared, dim);
  matrix.load();
  matrix.factor();
  matrix.form_q(draw.group == Group::kSpecialOrthogonal);
  if (draw.arrangement.size == 0) return matrix.store(rotations + blockIdx.x * draw.dim * draw.dim, dim);
  __syncthreads();
  matrix.store(static_cast<T*>(shared_memory()), Matrix::kSize);
  __syncthreads();
  arrange(draw.arrangement, static_cast<T*>(shared_memory()), Matrix::kSize,
          rotations + Index{blockIdx.x} * draw.arrangement.size);
}

template <class T, class Matrix>
bool launch_if_fits(Card& card, const Draw& draw, T* rotations) {
  constexpr Index kBytes = sizeof(typename Matrix::Shared);
  if (!card.fits_on_chip(kBytes)) return false;
  launch(card, register_haar_kernel<T, Matrix>, {draw.count, Matrix::kThreads, kBytes}, draw, rotations);
  return true;
}

}  // namespace

// Each size takes the fewest warps that keep a lane's share in 144 of its 255 registers.
template <class T>
bool haar_in_registers(Card& card, const Draw& draw, T* rotations) {
  if (!haar_suits_registers(draw.group, draw.dim)) return false;
  if (draw.dim <= 16) return launch_if_fits<T, RegisterMatrix<T, 2, 1>>(card, draw, rotations);
  if (draw.dim <= 32) return launch_if_fits<T, RegisterMatrix<T, 4, 1>>(card, draw, rotations);
  if (draw.dim <= 48) return launch_if_fits<T, RegisterMatrix<T, 6, kParts<T>>>(card, draw, rotations);
  return launch_if_fits<T, RegisterMatrix<T, 8, 2 * kParts<T>>>(card, draw, rotations);
}

template bool haar_in_registers(Card&, const Draw&, double*);
template bool haar_in_registers(Card&, const Draw&, Complex*);

}  // namespace haarflow::gpu
