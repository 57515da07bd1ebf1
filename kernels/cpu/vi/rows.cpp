// Highway compiles this file once for each instruction set.
#include "kernels/cpu/vi/rows.hpp"

#include <algorithm>

#include "kernels/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/vi/rows.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h comes first.
#include <hwy/contrib/math/math-inl.h>

#include "kernels/cpu/lanes/number-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {
namespace rows {

using Real = Vec;

HWY_INLINE Real real_of(double x) { return load(x); }
HWY_INLINE Real mul_add(Real a, Real b, Real c) { return hn::MulAdd(a, b, c); }
HWY_INLINE bool any_of(Mask mask) { return !hn::AllFalse(Tag(), mask); }
HWY_INLINE Real fabs(Real x) { return hn::Abs(x); }
HWY_INLINE Real fmin(Real a, Real b) { return hn::Min(a, b); }
HWY_INLINE Real fmax(Real a, Real b) { return hn::Max(a, b); }
HWY_INLINE Real sqrt(Real x) { return hn::Sqrt(x); }
HWY_INLINE Real exp(Real x) { return hn::Exp(Tag(), hn::Max(x, load(-800.0))); }
HWY_INLINE Real log1p(Real x) { return hn::Log1p(Tag(), x); }
HWY_INLINE void sincospi(Real x, Real* sine, Real* cosine) {
  const Real angle = load(std::numbers::pi) * mul_add(load(-2.0), hn::Round(load(0.5) * x), x);
  *sine = hn::Sin(Tag(), angle);
  *cosine = hn::Cos(Tag(), angle);
}

#define HAARFLOW_REAL_FUNCTION HWY_INLINE
#include "kernels/common/vi/expectations-inl.hpp"
#undef HAARFLOW_REAL_FUNCTION

constexpr Index kPanelRows = kPanelVectors * kLanes;
constexpr Index kBlockVectors = kBlockRows / kLanes;

using Line = Cell<double>[kBlockVectors];  ///< A number for each row.

HWY_INLINE const Cell<double>* column(const RowBlock& block, Index panel, Index k) {
  return reinterpret_cast<const Cell<double>*>(block.panels) + (panel * block.dim + k) * kPanelVectors;
}

/// a = zᵀ m and s² = |Lᵀ z|². Column c of [m L] is zero above its row c - 1.
void take_moments(const RowBlock& block, Index panels, Line& means, Line& variances) {
  for (Index first = 0; first <= block.dim; first += kStripColumns) {
    const double* strip = block.strips + first * block.dim;
    for (Index panel = 0; panel < panels; ++panel) {
      Vec sums[kStripColumns][kPanelVectors];
      for (auto& line : sums) {
        for (Vec& sum : line) sum = load(0.0);
      }
      for (Index k = std::max<Index>(first - 1, 0); k < block.dim; ++k) {
        const Cell<double>* z = column(block, panel, k);
        for (int c = 0; c < kStripColumns; ++c) {
          const Vec entry = load(strip[k * kStripColumns + c]);
          for (int v = 0; v < kPanelVectors; ++v) sums[c][v] = mul_add(load(z[v]), entry, sums[c][v]);
        }
      }
      for (int v = 0; v < kPanelVectors; ++v) {
        const Index at = panel * kPanelVectors + v;
        if (first == 0) store(sums[0][v], means[at]);
        Vec variance = first == 0 ? load(0.0) : add_abs2(load(variances[at]), sums[0][v]);
        for (int c = 1; c < kStripColumns; ++c) variance = add_abs2(variance, sums[c][v]);
        store(variance, variances[at]);
      }
    }
  }
}

/// Replaces a by P and s² by W. Returns the sum of S. The rows are first sorted by their rule, so that no vector but
/// one needs both.
template <bool kWithSoftplus>
HWY_NOINLINE double take_expectations(const Quadrature& rule, Index rows, double* first, double* second) {
  alignas(Cell<double>) double means[kBlockRows], variances[kBlockRows];
  int places[kBlockRows];
  int narrow = 0;
  for (int row = 0; row < rows; ++row) {
    const int is_narrow = second[row] <= 1 ? 1 : 0;
    const int wide = static_cast<int>(rows) - 1 - (row - narrow);
    const int place = places[row] = wide + is_narrow * (narrow - wide);
    narrow += is_narrow;
    means[place] = first[row];
    variances[place] = second[row];
  }
  for (Index spare = rows; spare % kLanes != 0; ++spare) means[spare] = variances[spare] = 0;
  Vec softplus = load(0.0);
  for (Index at = 0; at < rows; at += kLanes) {
    const Expectations found =
        expectations<kWithSoftplus>(rule, hn::Load(Tag(), means + at), hn::Load(Tag(), variances + at));
    hn::Store(found.sigmoid, Tag(), means + at);
    hn::Store(found.slope, Tag(), variances + at);
    if constexpr (kWithSoftplus) {
      softplus = softplus + hn::IfThenElseZero(hn::FirstN(Tag(), std::min<Index>(rows - at, kLanes)), found.softplus);
    }
  }
  for (Index row = 0; row < rows; ++row) {
    first[row] = means[places[row]];
    second[row] = variances[places[row]];
  }
  return hn::GetLane(hn::SumOfLanes(Tag(), softplus));
}

/// The lines of the RowSums, kLines at a time: the products of P, or of W z_j, with each z_k.
void add_lines(const RowBlock& block, Index panels, const Line& sigmoids, const Line& slopes, double* out) {
  constexpr int kLines = kLanes == 8 ? 4 : 3;  // AVX-512 has twice the registers.
  const Index dim = block.dim;
  Line weighted[kLines];
  for (Index first = 0; first <= dim; first += kLines) {
    for (int line = 0; line < kLines; ++line) {
      const Index j = std::min(first + line, dim) - 1;
      if (j < 0) std::copy_n(sigmoids, panels * kPanelVectors, weighted[line]);
      for (Index panel = 0; j >= 0 && panel < panels; ++panel) {
        for (int v = 0; v < kPanelVectors; ++v) {
          const Index at = panel * kPanelVectors + v;
          store(load(slopes[at]) * load(column(block, panel, j)[v]), weighted[line][at]);
        }
      }
    }
    for (Index left = std::max<Index>(first - 1, 0); left < dim; left += kStripColumns) {
      Vec sums[kLines][kStripColumns];
      for (auto& line : sums) {
        for (Vec& sum : line) sum = load(0.0);
      }
      for (Index panel = 0; panel < panels; ++panel) {
        const Cell<double>* z = column(block, panel, left);
#pragma GCC unroll 1
        for (int v = 0; v < kPanelVectors; ++v) {
          for (int c = 0; c < kStripColumns; ++c) {
            const Vec entry = load(z[c * kPanelVectors + v]);
            for (int line = 0; line < kLines; ++line) {
              sums[line][c] = mul_add(load(weighted[line][panel * kPanelVectors + v]), entry, sums[line][c]);
            }
          }
        }
      }
      double totals[kLines][kStripColumns];
      for (int line = 0; line < kLines; ++line) {
        for (int c = 0; c < kStripColumns; ++c) totals[line][c] = hn::GetLane(hn::SumOfLanes(Tag(), sums[line][c]));
      }
      for (Index line = 0; line < kLines && first + line <= dim; ++line) {
        for (Index c = 0; c < kStripColumns && left + c < dim; ++c)
          out[(first + line) * dim + left + c] += totals[line][c];
      }
    }
  }
}

/// A tile is kHeight rows of one vector. The last ones overlap those before them, and write the same numbers again.
template <class Lanes>
void multiply(Lanes lanes, Index dim, const double* b, const double* c, bool triangular, double* product) {
  constexpr int kHeight = 8;
  constexpr Index kWidth = hn::MaxLanes(Lanes());
  for (Index next = 0; next < dim; next += kWidth) {
    const Index left = std::min(next, dim - kWidth);
    const Index first = triangular ? left : 0;
    for (Index top = first; top < dim; top += kHeight) {
      Index starts[kHeight];
      hn::Vec<Lanes> sums[kHeight];
      for (int i = 0; i < kHeight; ++i) {
        starts[i] = std::min(top + i, dim - 1) * dim;
        sums[i] = hn::Zero(lanes);
      }
      for (Index k = first; k < dim; ++k) {
        const auto entries = hn::LoadU(lanes, c + k * dim + left);
        for (int i = 0; i < kHeight; ++i) sums[i] = hn::MulAdd(hn::Set(lanes, b[starts[i] + k]), entries, sums[i]);
      }
      for (int i = 0; i < kHeight; ++i) hn::StoreU(sums[i], lanes, product + starts[i] + left);
    }
  }
}

class VectorRowKernels final : public RowKernels {
 public:
  void add(const Quadrature& rule, const RowBlock& block, bool with_softplus, double* sums) const override {
    const Index panels = ceil_div(block.rows, kPanelRows);
    Line first, second;
    take_moments(block, panels, first, second);
    double* means = reinterpret_cast<double*>(first);
    double* variances = reinterpret_cast<double*>(second);
    if (with_softplus) {
      sums[(block.dim + 1) * block.dim] += take_expectations<true>(rule, block.rows, means, variances);
    } else {
      take_expectations<false>(rule, block.rows, means, variances);
    }
    add_lines(block, panels, first, second, sums);
  }

  void multiply(Index dim, const double* b, const double* c, bool triangular, double* product) const override {
    if (dim < kLanes) return rows::multiply(hn::CappedTag<double, 1>(), dim, b, c, triangular, product);
    rows::multiply(Tag(), dim, b, c, triangular, product);
  }
};

}  // namespace rows

const RowKernels* row_kernels() {
  static const rows::VectorRowKernels kKernels;
  return &kKernels;
}

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
