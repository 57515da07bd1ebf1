// The seam for whitening. Matrices are dense and row-major. Every call queues on the back end's stream: results are
// there after Backend::wait(), and views must live until then. Outputs are overwritten, and nothing depends on what
// they or the scratch memory held before. A call may wait for the stream itself where it needs a count from the device.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "haarflow/error.hpp"
#include "haarflow/group.hpp"
#include "kernels/api/bounds.hpp"
#include "kernels/api/reducer.hpp"
#include "kernels/api/view.hpp"
#include "kernels/common/sharing.hpp"

namespace haarflow {

/// Draws `count` rotations, item n from the stream `range.id(n)`.
///
/// The rows of a Gaussian matrix Z (see blocks_per_row) are orthonormalised in order: the transpose of Q is the QR
/// factor of the transpose of Z whose R has a positive diagonal. For SO(D), row 0 is then negated if det Q = -1.
/// kernels/common/structured.hpp defines the structured ones. T is Complex for the unitary group and only for it.
template <class T>
struct HaarArgs {
  Group group = Group::kOrthogonal;
  std::uint64_t seed = 0;
  Index dim = 0;
  RotationRange range = {};
  Index count = 0;         ///< May be 0.
  View<T> rotations = {};  ///< (count, dim, dim).
  Index reflections = 0;   ///< For Group::kHouseholder.
};

/// `CholeskyArgs::status` is this, kNonFinite, or the first pivot that is not positive, counted from 1.
inline constexpr std::int32_t kFactored = 0;
inline constexpr std::int32_t kNonFinite = -1;

/// A = L L*, for each matrix on its own. Only the lower triangle of A is read: the caller checks symmetry.
template <class T>
struct CholeskyArgs {
  Index dim = 0;
  Index count = 0;                 ///< May be 0; count * dim² is below 2^31.
  View<const T> matrices = {};     ///< (count, dim, dim).
  View<T> factors = {};            ///< (count, dim, dim) or empty; zero above the diagonal; unspecified if it failed.
  View<double> log_det = {};       ///< (count); NaN for a failed item.
  View<std::int32_t> status = {};  ///< (count).
};

enum class RotationSource {
  kShared,       ///< Step l of (input i, copy r) takes the rotation of stream {l - 1, r, 0}.
  kIndependent,  ///< ... of stream {l - 1, r, i}.
  kReplayed,     ///< ... `replay[l - 1][r]`.
  /// ... Q E, where Q is that of its cluster, and E has the RandomSigns of stream {l - 1, r, i}. The first step takes
  /// Q E P, where P e_j = e_order[j] for that stream's draw_permutation().
  kGrouped,
};

/// What the cost of a sweep depends on. Trajectory t is copy t / inputs of input t % inputs.
struct SweepShape {
  Index dim = 0;
  Index active = 0;  ///< From 0 to dim - 1; the first dim - active coordinates are passive.
  Index inputs = 0;
  Index rotations = 0;
  RotationSource source = RotationSource::kShared;
  Group group = Group::kOrthogonal;
  bool bounds = false;    ///< Whether advance() is asked for bounds. Not with `best_of`, nor without an active block.
  Index group_size = 1;   ///< For kGrouped: the most trajectories in a cluster.
  Index best_of = 1;      ///< A step tries so many candidate_seed()s in turn, and keeps a result that is_better().
  Index reflections = 0;  ///< For Group::kHouseholder.

  /// The first layer's rotations are from O(D), whatever the group. That layer then has a call of its own.
  bool starts_with_haar = false;

  Group group_at(Index layer) const { return layer == 0 && starts_with_haar ? Group::kOrthogonal : group; }
  Sharing sharing() const {
    if (source == RotationSource::kGrouped) return Sharing::of(inputs, group_size);
    return Sharing::of(inputs, source == RotationSource::kIndependent ? 1 : inputs);
  }
};

/// Rotations that serve several trajectories are drawn once, into a table; others are drawn where they are used.
inline bool uses_table(const SweepShape& shape) {
  return shape.source != RotationSource::kReplayed && shape.sharing().size() > 1;
}

/// The most rotations of one layer in the table of so many consecutive trajectories; 0 if there is no table.
inline Index shared_rotations(const SweepShape& shape, Index trajectories) {
  if (!uses_table(shape)) return 0;
  const Sharing sharing = shape.sharing();
  const Index slices = sharing.slices();
  const Index met = ceil_div((trajectories - 1) * slices, sharing.inputs * sharing.depth) + (slices > 1 ? 2 : 1);
  return std::min(met, ceil_div(shape.rotations, sharing.depth) * slices);
}

/// A step's flop in the two-sided form, or else in the factor form. docs/method.md has both.
template <class T>
double flop_of_step(Index dim, bool two_sided) {
  return (two_sided ? 7.0 : 11.0) / 6 * static_cast<double>(dim * dim * dim * kParts<T> * kParts<T>);
}

template <class T>
struct SweepProblem {
  SweepShape shape = {};
  std::uint64_t seed = 0;
  double stop = 0;                    ///< A trajectory takes a step only if its last S is above this.
  View<const double> initial_s = {};  ///< (inputs).
  View<const double> spectra = {};    ///< (inputs, dim), or empty: Σ_0 is diagonal with these entries.
  View<const T> factors = {};         ///< (inputs, dim, dim) if `spectra` is empty: Σ_0 = L L*, L lower triangular.
  View<const T> replay = {};          ///< (layers, rotations, dim, dim), or empty.
};

/// How many trajectories are in flight at once, and how many layers one call advances them by.
struct ChunkShape {
  Index trajectories = 0;
  Index layers = 0;
};

struct AdvanceArgs {
  Index first_layer = 0;  ///< Steps taken since start().
  Index layers = 0;       ///< From 1 to the chunk's capacity.
  bool last = false;      ///< Neither advance() nor covariances() follows, so the factors need not be stored.
  /// (layers, count): S after each step. NaN once a trajectory has stopped, and from the step at which it broke down
  /// (a non-finite S), which stops it too.
  View<double> s = {};
  /// (layers, kBoundKinds, count) if the shape has `bounds`, else empty: the bounds of Σ before each step, in nats.
  /// Unspecified where `s` is NaN, and for the first step after start(), whose bounds are those of the input.
  View<double> bounds = {};
};

/// A run of consecutive trajectories, with their factors and all scratch memory, in the back end's own layout.
/// A trajectory's results never depend on which others share its chunk.
template <class T>
class TrajectoryChunk {
 public:
  virtual ~TrajectoryChunk() = default;
  /// Begins trajectories `first` to `first + count - 1`, forgetting any earlier ones. `count` is 1 to the capacity.
  virtual void start(Index first, Index count) = 0;
  /// Rotates and whitens every live trajectory, layer after layer.
  virtual void advance(const AdvanceArgs& args) = 0;
  /// Writes Σ, (count, dim, dim): Σ_0 after start(), else that after the last layer. It is unspecified for a
  /// trajectory that did not complete that layer.
  virtual void covariances(View<T> out) = 0;
};

template <class T>
class WhiteningKernels {
 public:
  virtual ~WhiteningKernels() = default;
  virtual void haar(const HaarArgs<T>& args) = 0;
  virtual void cholesky(const CholeskyArgs<T>& args) = 0;
  virtual void eigenvalues(const EigenvaluesArgs<T>& args) = 0;
  virtual void bounds(const BoundsArgs& args) = 0;
  virtual std::unique_ptr<Reducer> make_reducer(const ReducerShape& shape) = 0;

  /// The flop that a step of this shape executes, to leading order and for even halves. Padding is not counted.
  virtual double step_flop(const SweepShape& shape) const = 0;
  /// The chunk that keeps the device busy for a fraction of a second. The caller may take any smaller or larger one.
  virtual ChunkShape preferred_chunk(const SweepShape& shape) const = 0;
  /// The most back-end memory that make_chunk() and its calls take. It allocates nothing.
  virtual Index chunk_bytes(const SweepShape& shape, ChunkShape capacity) const = 0;
  /// `capacity.trajectories * dim²` is below 2^31. The problem's views must outlive the chunk.
  virtual std::unique_ptr<TrajectoryChunk<T>> make_chunk(const SweepProblem<T>& problem, ChunkShape capacity) = 0;
};

}  // namespace haarflow
