// block_bounds() of kernels/common/bounds.hpp, a spectrum in each lane. The formulas are explained there.
#if defined(HAARFLOW_LANES_BOUNDS) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_BOUNDS
#undef HAARFLOW_LANES_BOUNDS
#else
#define HAARFLOW_LANES_BOUNDS
#endif

#include <algorithm>
#include <cmath>

#include "kernels/common/bounds.hpp"
#include "kernels/cpu/lanes/number-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// What the series needs of a spectrum near the identity.
struct NearSpectrum {
  Cell<double> e[kSeriesDegree + 1];  ///< The elementary symmetric polynomials of λ - 1.
  Cell<double> largest;               ///< λ.
};

inline HWY_NOINLINE NearSpectrum near_spectrum(const Cell<double>* spectrum, Index dim) {
  Vec largest = load(1.0);
  Vec powers[kSeriesDegree + 1];
  for (Vec& sum : powers) sum = load(0.0);
  for (Index i = 0; i < dim; ++i) {
    largest = hn::Max(largest, load(spectrum[i]));
    const Vec x = hn::Sub(load(1.0), load(spectrum[i]));
    const Vec square = hn::Mul(x, x);
    Vec power = square;
    static_assert(kSeriesDegree % 2 == 0);
    powers[2] = hn::Add(powers[2], square);
    for (int j = 3; j < kSeriesDegree; j += 2) {
      powers[j] = hn::MulAdd(power, x, powers[j]);
      power = hn::Mul(power, square);
      powers[j + 1] = hn::Add(powers[j + 1], power);
    }
  }
  NearSpectrum near{};
  store(largest, near.largest);
  store(load(1.0), near.e[0]);
  for (int j = 2; j <= kSeriesDegree; ++j) {
    Vec sum = load(0.0);
    for (int i = j; i >= 2; --i) sum = hn::NegMulAdd(powers[i], load(near.e[j - i]), sum);
    store(hn::Mul(sum, load(1.0 / j)), near.e[j]);
  }
  return near;
}

HWY_INLINE Mask is_near(const Cell<double>& s) { return hn::Le(load(s), load(kSeriesUpToS)); }
HWY_INLINE Mask is_far(const Cell<double>& s) { return hn::Gt(load(s), load(kSeriesUpToS)); }

/// Writes the bounds of the lanes that are near the identity.
inline HWY_NOINLINE void near_bounds(const BoundsPlan& plan, const Cell<double>& s, const NearSpectrum& near,
                                     BlockBounds* out) {
  const Mask flat = hn::Lt(load(s), load(kFlatBelowS));
  Vec e[kSeriesDegree + 1];
  for (int j = 3; j <= kSeriesDegree; ++j) e[j] = hn::IfThenZeroElse(flat, load(near.e[j]));
  Vec higher = load(0.0);
  for (int j = kSeriesDegree; j >= 3; --j) higher = hn::Add(higher, e[j]);
  Cell<double> total;
  for (int lane = 0; lane < kLanes; ++lane) total.set(lane, std::expm1(-2 * s.get(lane)));
  e[2] = hn::Sub(load(total), higher);

  Vec g[kSeriesOrder - 1] = {load(1.0), load(0.0)};
  for (int m = 2; m < kSeriesOrder - 1; ++m) {
    Vec sum = load(0.0);
    for (int j = std::min(m, kSeriesDegree); j >= 2; --j) sum = hn::NegMulAdd(e[j], g[m - j], sum);
    g[m] = sum;
  }
  Vec excess = load(0.0);
  for (int j = kSeriesDegree; j >= 2; --j) {
    Vec weight = load(0.0);
    for (int m = kSeriesOrder - j; m >= 0; --m) weight = hn::MulAdd(load(plan.weights[j - 2][m]), g[m], weight);
    excess = hn::MulAdd(e[j], weight, excess);
  }
  Cell<double> excesses, squares;
  store(excess, excesses);
  store(hn::Mul(e[2], load(-2.0)), squares);
  for (int lane = 0; lane < kLanes; ++lane) {
    if (!(s.get(lane) <= kSeriesUpToS)) continue;
    out[lane] =
        finish_bounds(plan, s.get(lane), std::log1p(excesses.get(lane)), squares.get(lane), near.largest.get(lane));
  }
}

/// Returns the quadrature's sum in the lanes of `wanted`, and leaves its centre in c[passive]. `c` has dim cells.
inline HWY_NOINLINE Vec lane_quadrature(const BoundsPlan& plan, Mask wanted, const Cell<double>* spectrum,
                                        Cell<double>* HWY_RESTRICT c) {
  const Index dim = plan.dim;
  const Index passive = dim - plan.active;
  const Vec one = load(1.0);
  for (Index n = 0; n < dim; ++n) {
    const Vec x = load(spectrum[n]);
    Vec numerator = x;
    for (Index k = n; k > 0; --k) {
      const Vec before = load(c[k - 1]);
      const Vec denominator = hn::Add(before, x);
      store(hn::Div(hn::Mul(before, numerator), denominator), c[k]);
      numerator = denominator;
    }
    store(numerator, c[0]);
  }
  const Vec centre = load(c[passive]);
  for (Index k = 0; k < passive; ++k) store(hn::Div(centre, load(c[k])), c[k]);
  for (Index k = passive + 1; k < dim; ++k) store(hn::Div(load(c[k]), centre), c[k]);

  Vec sum = load(0.0);
  for (Index node = 0; !hn::AllFalse(Tag(), wanted); ++node) {
    const Vec v = load(std::exp(static_cast<double>(node) * plan.step));
    const Vec w = hn::Div(one, v);
    Vec low_right = one, low_left = one, high_right = one, high_left = one;
    for (Index low = 0, high = dim - 1; low < passive || high > passive; ++low, --high) {
      if (low < passive) {
        low_right = hn::MulAdd(hn::Mul(load(c[low]), v), low_right, one);
        low_left = hn::MulAdd(hn::Mul(load(c[low]), w), low_left, one);
      }
      if (high > passive) {
        high_right = hn::MulAdd(hn::Mul(load(c[high]), w), high_right, one);
        high_left = hn::MulAdd(hn::Mul(load(c[high]), v), high_left, one);
      }
    }
    const Vec right = hn::Div(hn::Mul(v, high_right), hn::MulAdd(v, low_right, high_right));
    const Vec low_share = hn::Mul(w, low_left);
    const Vec left = node == 0 ? load(0.0) : hn::Div(hn::Mul(w, low_share), hn::Add(high_left, low_share));
    sum = hn::Add(sum, hn::IfThenElseZero(wanted, hn::Sub(right, left)));
    wanted = hn::And(wanted, hn::Gt(hn::Add(right, left), load(kNegligibleNode)));
  }
  return sum;
}

/// Writes the bounds of the lanes that are far from the identity. `spectrum` and `scratch` have `plan.dim` cells.
inline HWY_NOINLINE void far_bounds(const BoundsPlan& plan, const Cell<double>& s, const Cell<double>* spectrum,
                                    Cell<double>* scratch, BlockBounds* out) {
  Vec drifts = load(0.0);
  Vec sums = load(0.0);
  Vec tops = load(1.0);
  for (Index i = 0; i < plan.dim; ++i) {
    const Vec delta = hn::Sub(load(spectrum[i]), load(1.0));
    drifts = hn::Add(drifts, delta);
    sums = add_abs2(sums, delta);
    tops = hn::Max(tops, load(spectrum[i]));
  }
  Cell<double> drift, squares, largest, sum;
  store(drifts, drift);
  store(sums, squares);
  store(tops, largest);
  store(lane_quadrature(plan, is_far(s), spectrum, scratch), sum);
  for (int lane = 0; lane < kLanes; ++lane) {
    if (!(s.get(lane) > kSeriesUpToS)) continue;
    const double mean = quadrature_mean(plan, scratch[plan.dim - plan.active].get(lane), sum.get(lane));
    const double log_mean = std::log(mean) - drift.get(lane) / static_cast<double>(plan.dim);
    out[lane] = finish_bounds(plan, s.get(lane), log_mean, squares.get(lane), largest.get(lane));
  }
}

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
