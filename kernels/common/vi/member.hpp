// What both back ends keep for a regression and for each of its descents.
#pragma once

#include <algorithm>

#include "kernels/common/projection.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow {

enum class ViMethod { kNaive, kProjected, kProximal };

/// The step for which each method is sure to descend, if the energy's gradient is M-Lipschitz.
HAARFLOW_HD double step_size(ViMethod method, double smoothness) {
  return (method == ViMethod::kProjected ? 0.5 : 1) / smoothness;
}

/// The energy is l = E f(m + C u), with gradients g by m and B C by C.
struct ViModel {
  int dim = 0;
  double smoothness = 0;              ///< M.
  double constant = 0;                ///< The part of l that depends on neither m nor C.
  const double* precision = nullptr;  ///< Linear: B, (dim, dim). Null for a logistic model.
  const double* target = nullptr;     ///< Linear: Xᵀ y.
};

/// A logistic model's sums over some of its signed rows z = -y x, for one descent: dim + 1 lines of dim, and then the
/// sum of S. Line 0 is the sum of P z, and line 1 + j that of W z_j z_k for k >= j.
struct RowSums {
  HAARFLOW_HD static constexpr Index size(Index dim) { return (dim + 1) * dim + 1; }

  const double* values = nullptr;  ///< (parts, size).
  Index parts = 0;
};

/// The rows in equal parts, which are summed on their own and then in order. The cut depends on the data's shape alone.
struct RowParts {
  /// A part is a multiple of `unit` rows. The sums of all parts take much less room than the rows.
  RowParts(Index rows, Index dim, Index unit, Index most) {
    constexpr Index kMostDoubles = Index{1} << 24;
    const Index wanted = std::max<Index>(std::min({most, rows / (2 * dim), kMostDoubles / RowSums::size(dim)}), 1);
    length = round_up(ceil_div(std::max<Index>(rows, 1), wanted), unit);
    count = ceil_div(rows, length);
  }

  Index length;
  Index count;
};

/// One descent, in one array of doubles. Matrices are (dim, dim) and row-major.
class ViMember {
 public:
  HAARFLOW_HD static constexpr Index size(Index dim) {
    return start_size(dim) + dim + projection_scratch(dim) + 2 * dim * dim;
  }
  /// Those that say where it starts: all up to the factor.
  HAARFLOW_HD static constexpr Index start_size(Index dim) { return kHeader + dim + dim * dim; }
  /// Those that an evaluation leaves: all up to the curvature.
  HAARFLOW_HD static constexpr Index result_size(Index dim) { return start_size(dim) + dim + dim * dim; }

  HAARFLOW_HD ViMember(double* members, Index dim, Index member) : at_(members + member * size(dim)), dim_(dim) {}

  HAARFLOW_HD ViMethod method() const { return static_cast<ViMethod>(static_cast<int>(at_[0])); }
  HAARFLOW_HD void set_method(ViMethod method) const { at_[0] = static_cast<int>(method); }
  /// A step has left a number that is not finite. It then takes no more.
  HAARFLOW_HD bool failed() const { return at_[1] != 0; }
  HAARFLOW_HD void fail() const { at_[1] = 1; }
  HAARFLOW_HD double& energy() const { return at_[2]; }

  HAARFLOW_HD double* mean() const { return at_ + kHeader; }
  HAARFLOW_HD double* factor() const { return mean() + dim_; }  ///< C. Only a projected one may have an upper triangle.
  HAARFLOW_HD double* gradient() const { return factor() + dim_ * dim_; }
  HAARFLOW_HD double* curvature() const { return gradient() + dim_; }        ///< B.
  HAARFLOW_HD double* product() const { return curvature() + dim_ * dim_; }  ///< B C.
  /// projection_scratch() doubles, in the place of B and B C.
  HAARFLOW_HD double* scratch() const { return curvature(); }
  HAARFLOW_HD double* inverse() const { return scratch() + projection_scratch(dim_); }  ///< C⁻ᵀ, if projected.
  /// A lower triangular L with L Lᵀ = C Cᵀ.
  HAARFLOW_HD double* triangle() const { return method() == ViMethod::kProjected ? inverse() + dim_ * dim_ : factor(); }

 private:
  static constexpr Index kHeader = 3;

  double* at_;
  Index dim_;
};

}  // namespace haarflow
