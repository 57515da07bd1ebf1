// A logistic model's pass over its rows, with a row in each SIMD lane.
#pragma once

#include "kernels/common/vi/quadrature.hpp"

namespace haarflow::cpu {

inline constexpr Index kBlockRows = 384;  ///< They stay in the second-level cache between the pass's two products.
inline constexpr int kPanelVectors = 3;   ///< A register tile is this many vectors of rows by kStripColumns.
inline constexpr int kStripColumns = 4;

/// At most kBlockRows signed rows, for one member.
struct RowBlock {
  Index dim;
  Index rows;
  /// (panels, dim, kPanelVectors lanes), aligned, with zeros for missing rows. kStripColumns more columns are readable.
  const double* panels;
  /// The matrix [m L], in strips of kStripColumns columns, each (dim, kStripColumns); zeros fill the last.
  const double* strips;
};

class RowKernels {
 public:
  virtual ~RowKernels() = default;
  /// Adds to the RowSums; to that of S only `with_softplus`.
  virtual void add(const Quadrature& rule, const RowBlock& block, bool with_softplus, double* sums) const = 0;
  /// B C for small dense squares. If C is lower triangular, only the product's lower triangle is of use.
  virtual void multiply(Index dim, const double* b, const double* c, bool triangular, double* product) const = 0;
};

}  // namespace haarflow::cpu
