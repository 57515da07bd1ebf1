// One thread's share of the CPU back end: the kernels for a small group of matrices of one size.
//
// The step works on two triangular factors: L with Σ = L L*, and its flip Z = J L^-* J, where J reverses the
// coordinates, so that J Σ^-1 J = Z Z*. After the rotation, the passive block of Σ is the Gram matrix of the first p
// rows of Q L. The Schur complement is the inverse of the active block of Σ^-1, which, reversed, is the Gram matrix of
// the first a rows of (J Q J) Z. So one routine serves both halves, and the block between them is never formed: a step
// takes 1.17 D³ flop, where the Cholesky factor of the whole of (Q L)(Q L)* takes 1.83 D³.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "kernels/api/blas.hpp"
#include "kernels/api/whitening.hpp"
#include "kernels/common/bounds.hpp"
#include "kernels/cpu/linalg/runner.hpp"

namespace haarflow::cpu {

/// The most matrices in a group.
inline constexpr int kMaxWidth = 8;

/// The factors L and Z of a group, in its engine's layout. Double n of the memory belongs to member n % width.
struct Factors {
  std::byte* memory;  ///< Aligned to 64 bytes.
  Index split;        ///< L is two triangles, the first of this size. It is dim for a dense start.
};

/// Where a group's rotations come from: `given` if that is not empty, else the streams `ids`. One may be given for all.
template <class T>
struct GroupRotations {
  std::span<const T* const> given = {};
  std::span<const StreamId> ids = {};
  Group group = Group::kOrthogonal;
  std::uint64_t seed = 0;
};

/// A group has from 1 to `Workers::width()` members. No member's result depends on another's.
template <class T>
class Engine {
 public:
  virtual ~Engine() = default;
  /// Writes one rotation for each stream, one after another. The group is not a structured one.
  virtual void haar(Group group, std::uint64_t seed, std::span<const StreamId> ids, T* out) = 0;
  /// Factors a group. The status must already tell the items that are not finite.
  virtual void cholesky(const CholeskyArgs<T>& group) = 0;
  /// Writes the eigenvalues of `count` items from `first` on.
  virtual void eigenvalues(const EigenvaluesArgs<T>& args, Index first, Index count) = 0;
  /// Writes the bounds of the members whose `s` is not NaN, from their spectra, one after another.
  virtual void bounds(const BoundsPlan& plan, const double* spectra, std::span<const double> s, BlockBounds* out) = 0;
  /// Likewise from their factors, as step() left them.
  virtual void bounds(const BoundsPlan& plan, Factors factors, std::span<const double> s, BlockBounds* out) = 0;
  /// Builds the factors of these inputs; `factors.split` is dim unless the inputs are spectra.
  virtual void start(const SweepProblem<T>& problem, std::span<const Index> inputs, Factors factors) = 0;
  /// Σ = E Σ E. The sign of coordinate i is `signs[i * width + member]`, for every lane; it is aligned to 64 bytes.
  virtual void flip(Factors factors, const double* signs) = 0;
  /// Takes one step, which leaves the factors split at `passive`. `s` has room for kMaxWidth.
  virtual void step(Factors factors, const GroupRotations<T>& rotations, Index passive, double* s) = 0;
  /// Writes L L* of the first `count` members, one after another.
  virtual void covariances(Factors factors, Index count, T* out) = 0;
};

/// A group's bounds; NaN until an engine writes them.
struct GroupBounds {
  BlockBounds members[kMaxWidth];

  GroupBounds() { std::ranges::fill(members, BlockBounds{kNaN, kNaN, kNaN}); }

  /// Writes the first `count` into an array with `stride` entries for each kind.
  void write(Index count, double* out, Index stride) const {
    for (Index i = 0; i < count; ++i) {
      out[kUnitaryBound * stride + i] = members[i].unitary;
      out[kVarMaxBound * stride + i] = members[i].var_max;
      out[kLossOnlyBound * stride + i] = members[i].loss_only;
    }
  }
};

/// The two halves of a step.
enum Side { kPassive, kActive };

/// The diagonal blocks of L or Z, as dense squares of which only the lower triangles count.
template <class T>
using Triangles = std::array<blas::Matrix<T>, 2>;

/// The SIMD kernels for one large matrix, with a row in each lane.
template <class T>
class StripKernels {
 public:
  virtual ~StripKernels() = default;
  /// Writes a dense rotation of any group but the permutations.
  virtual void haar(Group group, std::uint64_t seed, StreamId id, T* out) = 0;
  /// Keeps that side's G: the first `rows` rows of Q, or on the active side of J Q J, times the triangles.
  virtual void multiply(Side side, const T* q, Index rows, const Triangles<T>& triangles) = 0;
  /// Writes that side's G.
  virtual void copy_product(Side side, blas::Matrix<T> g) = 0;
  /// Writes the Cholesky factor F of G G*, and its flip. Returns the inflation, which is not finite if a pivot failed.
  virtual double factor(Side side, blas::Matrix<T> f, blas::Matrix<T> flipped) = 0;
};

template <class T>
struct Makers {
  std::unique_ptr<Engine<T>> (*lane_engine)(Index dim);
  std::unique_ptr<StripKernels<T>> (*strip_kernels)(Index dim);
};

struct LayerSums;
class RowKernels;
class TileKernels;

/// What was compiled for one instruction set.
struct VectorCode {
  const char* name;
  int lanes;
  int tile;  ///< No register tile is wider.
  std::tuple<Makers<double>, Makers<Complex>> makers;
  const TileKernels* flow;
  const RowKernels* vi;
  LaneRunner linalg;
  /// As LinalgKernels::normals(), for up to `lanes` streams.
  void (*normals)(std::uint64_t seed, std::span<const StreamId> ids, Index blocks, double* out);
  /// Counts to `rounds` in many lanes at once, by multiply-adds with `one`. Returns the sum of the counts.
  double (*multiply_add)(Index rounds, double one);
  /// One layer of Reducer::add().
  void (*reduce_layer)(const ReducerShape& shape, const ReduceArgs& args, Index layer, const LayerSums& out);
};

/// The instruction sets that this processor runs, best first.
std::vector<VectorCode> vector_codes();

/// For large matrices: groups of one, through StripKernels and LAPACK. Its factors are dense row-major triangles.
template <class T>
std::unique_ptr<Engine<T>> make_large_engine(Index dim, std::unique_ptr<StripKernels<T>> kernels);

}  // namespace haarflow::cpu
