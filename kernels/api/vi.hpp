// The seam for the descents of a Bayesian regression. No member's bits depend on the others, on the threads, or on how
// its steps are divided among calls.
#pragma once

#include <span>
#include <vector>

#include "kernels/api/buffer.hpp"
#include "kernels/common/vi/member.hpp"

namespace haarflow {

/// In the host's memory. A logistic model has rows, and a linear one has none.
struct ViProblem {
  Index dim = 0;
  double smoothness = 0;
  double constant = 0;                     ///< As in ViModel.
  std::span<const double> design = {};     ///< Logistic: X, (rows, dim).
  std::span<const double> response = {};   ///< Logistic: y, (rows), each +1 or -1.
  std::span<const double> precision = {};  ///< Linear: I + XᵀX, (dim, dim).
  std::span<const double> target = {};     ///< Linear: Xᵀ y.
  Index capacity = 1;                      ///< The most members at a time.

  Index rows() const { return std::ssize(response); }
  /// The most that a back end allocates for the data, and for each member.
  double data_bytes() const;
  double member_bytes() const;
};

struct ViPoint {
  ViMethod method = ViMethod::kProximal;
  std::vector<double> mean;    ///< m: (dim).
  std::vector<double> factor;  ///< C: (dim, dim), lower triangular unless the method is kProjected.
};

/// A member, and what ViBatch::evaluate() found there.
struct ViState : ViPoint {
  double energy = 0;
  std::vector<double> gradient;   ///< Of the energy by m.
  std::vector<double> curvature;  ///< B: the energy's gradient by C is B C.
};

/// The most parts into which a back end cuts the rows.
inline constexpr Index kMostRowParts = 256;

class ViBatch {
 public:
  ViBatch(Backend& backend, const ViProblem& problem);
  virtual ~ViBatch() = default;

  /// Replaces the members by at most `capacity` new ones, and projects those of that method.
  void start(std::span<const ViPoint> points);
  /// Queues this many steps of each member that has not failed.
  virtual void advance(Index steps) = 0;
  /// F of each member: +inf if C is singular, and NaN if it has failed.
  std::vector<double> evaluate();
  /// After evaluate(), of a member that has not failed.
  ViState read(Index member) const;

 protected:
  /// Queue MemberDescent's settle() and evaluate() for each member.
  virtual void settle() = 0;
  virtual void evaluate_into(double* objectives) = 0;

  const ViModel& model() const { return model_; }
  double* members() const { return members_.data(); }
  Index count() const { return count_; }

 private:
  Backend& backend_;
  Buffer<double> precision_, target_, members_, objectives_;
  ViModel model_;
  Index count_ = 0;
};

}  // namespace haarflow
