// Rotations that are products of cheap factors, as dense matrices. Each factor mixes rows, so no column depends on
// another. Stored results depend on these formulas; docs/blocks.md states them.
#pragma once

#include "haarflow/group.hpp"
#include "kernels/common/random.hpp"

namespace haarflow {

/// The doubles of scratch memory that a team shares.
HAARFLOW_HD Index structured_scratch(Index dim) { return dim + 1; }

/// A Team has a `rank` and a `size`, a barrier `sync()`, and the `kStrip` columns that a member takes at a time.
template <class Team>
class StructuredRotation {
 public:
  /// `q` is dim x dim, and `order` is scratch memory for dim integers, which may lie in `scratch`.
  HAARFLOW_HD StructuredRotation(Team team, std::uint64_t seed, StreamId id, int dim, double* q, double* scratch,
                                 int* order)
      : team_(team), seed_(seed), id_(id), dim_(dim), q_(q), scratch_(scratch), order_(order) {}

  HAARFLOW_HD void draw(Group group, Index reflections) {
    if (group == Group::kHadamard) return hadamard();
    for (int i = 0; i < dim_; ++i) set_unit(row(i), i);
    if (group == Group::kButterfly) return butterfly();
    for (Index k = 0; k < reflections; ++k) reflect(k);
  }

 private:
  static constexpr double kTurn = 6.283185307179586;

  HAARFLOW_HD double* row(int i) const { return q_ + Index{i} * dim_; }

  HAARFLOW_HD void set_unit(double* to, int i) const {
    for (int j = team_.rank; j < dim_; j += team_.size) to[j] = i == j ? 1 : 0;
  }

  /// (x, y) = (a x + b y, c x + d y).
  HAARFLOW_HD void mix(double* x, double* y, double a, double b, double c, double d) const {
    for (int j = team_.rank; j < dim_; j += team_.size) {
      const double first = a * x[j] + b * y[j];
      y[j] = c * x[j] + d * y[j];
      x[j] = first;
    }
  }

  /// Signs and a transform on the first n coordinates, and again on the last n unless those are the same. Row i of that
  /// product is row order[i] of Q.
  HAARFLOW_HD void hadamard() {
    if (team_.rank == 0) draw_permutation(seed_, id_, dim_, order_);
    team_.sync();
    for (int i = 0; i < dim_; ++i) set_unit(row(order_[i]), i);
    int n = 1;
    while (2 * n <= dim_) n *= 2;
    RandomSigns signs(seed_, id_);
    for (int pass = 0; pass < (n < dim_ ? 2 : 1); ++pass) {
      const int* rows = order_ + pass * (dim_ - n);
      for (int bit = 1; bit < n; bit *= 2) {
        const double scale = bit == 1 ? 1 / std::sqrt(static_cast<double>(n)) : 1;
        for (int i = 0; i < n; ++i) {
          if ((i & bit) != 0) continue;
          const double a = bit == 1 ? scale * signs(pass * n + i) : 1;
          const double b = bit == 1 ? scale * signs(pass * n + i + 1) : 1;
          mix(row(rows[i]), row(rows[i + bit]), a, b, a, -b);
        }
      }
    }
  }

  /// Stage s turns each pair of coordinates that differ in bit s by an angle of its own.
  HAARFLOW_HD void butterfly() {
    for (int bit = 1, stage = 0; bit < dim_; bit *= 2, ++stage) {
      for (int i = team_.rank; i + bit < dim_; i += team_.size) {
        if ((i & bit) != 0) continue;
        const Words words = philox(counter_of(Purpose::kAngles, id_, stage * dim_ + i), seed_);
        scratch_[i] = std::cos(kTurn * uniform(words.x, words.y));
        scratch_[i + bit] = std::sin(kTurn * uniform(words.x, words.y));
      }
      team_.sync();
      for (int i = 0; i + bit < dim_; ++i) {
        if ((i & bit) == 0) mix(row(i), row(i + bit), scratch_[i], -scratch_[i + bit], scratch_[i + bit], scratch_[i]);
      }
      team_.sync();
    }
  }

  /// Q = (I - 2 v vᵀ / vᵀv) Q, where v is row k of the stream's Gaussian matrix.
  HAARFLOW_HD void reflect(Index k) {
    const Index blocks = blocks_per_row<double>(dim_);
    double* v = scratch_;
    for (Index block = team_.rank; block < blocks; block += team_.size) {
      const Words words = philox(counter_of(Purpose::kRotation, id_, k * blocks + block), seed_);
      const double radius = std::sqrt(-2 * std::log(uniform(words.x, words.y)));
      v[2 * block] = radius * std::sin(kTurn * uniform(words.z, words.w));
      v[2 * block + 1] = radius * std::cos(kTurn * uniform(words.z, words.w));
    }
    team_.sync();
    double squares = 0;
    for (int i = 0; i < dim_; ++i) squares += v[i] * v[i];
    for (int first = team_.rank * Team::kStrip; first < dim_; first += team_.size * Team::kStrip) {
      const int width = dim_ - first < Team::kStrip ? dim_ - first : Team::kStrip;
      double dots[Team::kStrip] = {};
      for (int i = 0; i < dim_; ++i) {
        const double weight = 2 * v[i] / squares;
        for (int j = 0; j < width; ++j) dots[j] += weight * row(i)[first + j];
      }
      for (int i = 0; i < dim_; ++i) {
        const double weight = v[i];
        for (int j = 0; j < width; ++j) row(i)[first + j] -= weight * dots[j];
      }
    }
    team_.sync();
  }

  Team team_;
  std::uint64_t seed_;
  StreamId id_;
  int dim_;
  double* q_;
  double* scratch_;
  int* order_;
};

}  // namespace haarflow
