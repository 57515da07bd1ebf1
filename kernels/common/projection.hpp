// The nearest matrix whose singular values are at least a floor, for both compilers.
//
// A *team* works on one matrix: OneThread, or gpu::WholeBlock. It is made of groups, which take rows, and a group is
// made of lanes, which take a row's entries in turn. All of a team make each call, and all get the same answer.
#pragma once

#include <cfloat>
#include <cmath>

#include "kernels/common/scalar.hpp"

namespace haarflow {

struct OneThread {
  static constexpr int kLanes = 1;

  HAARFLOW_HD int lane() const { return 0; }
  HAARFLOW_HD int group() const { return 0; }
  HAARFLOW_HD int groups() const { return 1; }
  HAARFLOW_HD void sync() const {}
  HAARFLOW_HD bool any(bool mine) const { return mine; }      ///< Over the team, and a barrier.
  HAARFLOW_HD double max(double mine) const { return mine; }  ///< Over the group.

  /// By the group. Its partial sums fill the processor's vectors and pipelines.
  HAARFLOW_HD double dot(const double* a, const double* b, int size) const {
    double sums[4] = {};
    int k = 0;
    for (; k + 4 <= size; k += 4) {
      for (int part = 0; part < 4; ++part) sums[part] += a[k + part] * b[k + part];
    }
    for (; k < size; ++k) sums[0] += a[k] * b[k];
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
  }
};

enum class Projected { kUnchanged, kRaised, kNotFinite };

/// The doubles of scratch that raise_singular_values() needs.
HAARFLOW_HD constexpr Index projection_scratch(Index dim) { return 2 * dim * dim + dim; }

/// Exact scaling that brings a matrix's largest entry to 2^400. Then no square overflows, and few underflow.
class ProjectionScale {
 public:
  HAARFLOW_HD explicit ProjectionScale(double largest) {
    int exponent = 0;
    std::frexp(largest, &exponent);
    const int shift = 400 - exponent;
    first_ = std::ldexp(1.0, shift / 2);
    second_ = std::ldexp(1.0, shift - shift / 2);
  }

  HAARFLOW_HD double up(double x) const { return x * first_ * second_; }
  HAARFLOW_HD double down(double x) const { return x / first_ / second_; }

  static constexpr double kLeastSquare = 0x1p-960;  ///< A smaller sum of squares may have lost digits.

 private:
  double first_, second_;
};

/// A diagonal entry of A Aᵀ - floor² I, less all that rounding can add in that product and in its Cholesky
/// factorisation. So if the factorisation then succeeds, no singular value of A is below the floor.
HAARFLOW_HD double lowered_diagonal(double squares, double floor, Index dim) {
  const auto size = static_cast<double>(dim + 2);
  return squares * (1 - size * size * DBL_EPSILON) - floor * floor - ProjectionScale::kLeastSquare;
}

/// One-sided Jacobi: rotations of pairs of rows turn C into Uᵀ C = diag(sigma) Vᵀ.
template <class Team>
class RowJacobi {
 public:
  HAARFLOW_HD RowJacobi(Team team, int dim, double* scratch)
      : team_(team), dim_(dim), rows_(scratch), turns_(rows_ + dim * dim), lengths_(turns_ + dim * dim) {}

  HAARFLOW_HD Projected project(double* c, int stride, double floor) const {
    if (!measure_rows(c, stride)) return Projected::kNotFinite;
    double largest = 0;
    for (int i = 0; i < dim_; ++i) largest = lengths_[i] > largest ? lengths_[i] : largest;
    const ProjectionScale scale(largest);
    for_own_entries([&](int i, int k) { row(i)[k] = scale.up(c[i * stride + k]); });
    team_.sync();
    if (is_surely_above(scale.up(floor))) return Projected::kUnchanged;

    // A shorter row is rounding noise, both beside C and beside the result. Rotations might shrink it for ever.
    const double noise =
        std::fmax(DBL_EPSILON * scale.up(std::fmin(floor, largest)), std::sqrt(ProjectionScale::kLeastSquare));
    team_.sync();
    for_own_entries([&](int i, int k) { turn(i)[k] = i == k ? 1 : 0; });
    team_.sync();
    for (int count = 0; count < kMaxSweeps && sweep(noise); ++count) continue;
    bool raises = false;
    for (int i = team_.group(); i < dim_; i += team_.groups()) {
      const double length = normalize(row(i));
      if (team_.lane() == 0) lengths_[i] = length;
      raises |= scale.down(length) < floor;
    }
    if (!team_.any(raises)) return Projected::kUnchanged;
    if (team_.group() == 0) complete_basis(2 * noise);
    team_.sync();

    // C += (floor - sigma_i) u_i v_iᵀ.
    for (int i = 0; i < dim_; ++i) {
      const double gap = floor - scale.down(lengths_[i]);
      if (gap > 0) for_own_entries([&](int r, int k) { c[r * stride + k] += gap * turn(i)[r] * row(i)[k]; });
    }
    return Projected::kRaised;
  }

 private:
  static constexpr int kMaxSweeps = 60;  // About ten are needed.

  HAARFLOW_HD double* row(int i) const { return rows_ + i * dim_; }
  HAARFLOW_HD double* turn(int i) const { return turns_ + i * dim_; }

  template <class Visit>
  HAARFLOW_HD void along_row(Visit visit) const {
    for (int k = team_.lane(); k < dim_; k += Team::kLanes) visit(k);
  }

  template <class Visit>
  HAARFLOW_HD void for_own_entries(Visit visit) const {
    for (int i = team_.group(); i < dim_; i += team_.groups()) along_row([&](int k) { visit(i, k); });
  }

  HAARFLOW_HD double largest_of(const double* x) const {
    double largest = 0;
    along_row([&](int k) { largest = std::fabs(x[k]) > largest ? std::fabs(x[k]) : largest; });
    return team_.max(largest);
  }

  /// Notes each row's largest entry. Returns whether all are finite.
  HAARFLOW_HD bool measure_rows(const double* c, int stride) const {
    bool bad = false;
    for (int i = team_.group(); i < dim_; i += team_.groups()) {
      along_row([&](int k) { bad |= !is_finite(c[i * stride + k]); });
      const double largest = largest_of(c + i * stride);
      if (team_.lane() == 0) lengths_[i] = largest;
    }
    return !team_.any(bad);
  }

  /// The test of lowered_diagonal(), at a thirtieth of the rotations' cost. The factor takes the place of Uᵀ.
  HAARFLOW_HD bool is_surely_above(double floor) const {
    for (int k = 0; k < dim_; ++k) {
      const double pivot =
          lowered_diagonal(team_.dot(row(k), row(k), dim_), floor, dim_) - team_.dot(turn(k), turn(k), k);
      if (!(pivot > 0)) return false;
      const double inverse_root = 1 / std::sqrt(pivot);
      for (int i = k + 1 + team_.group(); i < dim_; i += team_.groups()) {
        const double entry = team_.dot(row(i), row(k), dim_) - team_.dot(turn(i), turn(k), k);
        if (team_.lane() == 0) turn(i)[k] = entry * inverse_root;
      }
      team_.sync();
    }
    return true;
  }

  /// Every pair of rows, in rounds of disjoint pairs, as in a tournament. Returns whether any was rotated.
  HAARFLOW_HD bool sweep(double noise) const {
    const int rounds = (dim_ - 1) | 1;
    bool rotated = false;
    for (int round = 0; round < rounds; ++round) {
      for (int pair = team_.group(); 2 * pair < rounds; pair += team_.groups()) {
        const int i = round >= pair ? round - pair : round - pair + rounds;
        const int j = pair == 0 ? rounds : (round + pair < rounds ? round + pair : round + pair - rounds);
        if (j < dim_) rotated |= rotate(i, j, noise);
      }
      team_.sync();
    }
    return team_.any(rotated);
  }

  HAARFLOW_HD bool rotate(int i, int j, double noise) const {
    const double a = team_.dot(row(i), row(i), dim_);
    const double b = team_.dot(row(j), row(j), dim_);
    const double overlap = team_.dot(row(i), row(j), dim_);
    if (a < noise * noise || b < noise * noise) return false;
    if (std::fabs(overlap) <= DBL_EPSILON * std::sqrt(a * dim_) * std::sqrt(b)) return false;
    const double cotangent = (b - a) / (2 * overlap);  // Of twice the angle.
    const double size = std::fabs(cotangent);
    const double tangent = std::copysign(1 / (size + (size < 1e100 ? std::sqrt(1 + size * size) : size)), cotangent);
    const double cosine = 1 / std::sqrt(1 + tangent * tangent);
    const double sine = cosine * tangent;
    const auto mix = [&](double* x, double* y) {
      along_row([&](int k) {
        const double old = x[k];
        x[k] = cosine * old - sine * y[k];
        y[k] = sine * old + cosine * y[k];
      });
    };
    mix(row(i), row(j));
    mix(turn(i), turn(j));
    return true;
  }

  /// Returns the length that x had. Zeros stay.
  HAARFLOW_HD double normalize(double* x) const {
    const double largest = largest_of(x);
    if (largest == 0) return 0;
    along_row([&](int k) { x[k] /= largest; });
    const double length = std::sqrt(team_.dot(x, x, dim_));
    along_row([&](int k) { x[k] /= length; });
    return largest * length;
  }

  /// By one group: makes each row that was shorter than `least` orthogonal to the others, by Gram-Schmidt twice. It
  /// keeps its own direction if it has one, and else starts from the axis that the others cover least.
  HAARFLOW_HD void complete_basis(double least) const {
    for (int i = 0; i < dim_; ++i) {
      if (lengths_[i] >= least) continue;
      const auto is_settled = [&](int j) { return j < i || lengths_[j] >= least; };
      const auto orthogonalize = [&] {
        for (int j = 0; j < dim_; ++j) {
          if (!is_settled(j)) continue;
          const double overlap = team_.dot(row(i), row(j), dim_);
          along_row([&](int k) { row(i)[k] -= overlap * row(j)[k]; });
        }
        return normalize(row(i));
      };
      if (lengths_[i] == 0 || orthogonalize() < 1e-3) {
        double room = -1;
        int axis = 0;
        along_row([&](int k) {
          double left = 1;
          for (int j = 0; j < dim_; ++j) left -= is_settled(j) ? abs2(row(j)[k]) : 0;
          axis = left > room ? k : axis;
          room = std::fmax(left, room);
        });
        const bool has_most = room == team_.max(room);
        const double chosen = -team_.max(has_most ? -axis : -dim_);
        along_row([&](int k) { row(i)[k] = k == chosen ? 1 : 0; });
        orthogonalize();
      }
      orthogonalize();
    }
  }

  Team team_;
  int dim_;
  double* rows_;     ///< C, scaled; then diag(sigma) Vᵀ; then Vᵀ.
  double* turns_;    ///< Uᵀ.
  double* lengths_;  ///< sigma, scaled.
};

/// Raises every singular value of the dim x dim matrix C that is below `floor`, a finite number, to it; dim >= 1. The
/// error is a small multiple of eps max(|C|, floor). C is written only if the answer is kRaised, and kUnchanged usually
/// costs 2 dim³ / 3 multiplications. C must be visible to the whole team, and the call ends with a barrier.
template <class Team>
HAARFLOW_HD Projected raise_singular_values(Team team, double* c, int dim, int stride, double floor, double* scratch) {
  const Projected outcome = RowJacobi<Team>(team, dim, scratch).project(c, stride, floor);
  team.sync();
  return outcome;
}

}  // namespace haarflow
