// E softplus(t), E sigmoid(t) and E sigmoid'(t) for t ~ N(a, s²), to full relative accuracy at any a and s.
// docs/vi-method.md derives the rules.
//
// Highway must parse a function once for each instruction set, so this is no template. Include it after quadrature.hpp,
// inside a namespace that defines the macro HAARFLOW_REAL_FUNCTION, the type Real with its operators, and for it:
// real_of, mul_add, choose, any_of, and fabs, fmin, fmax, sqrt, exp, log1p and sincospi. Lanes never affect each other.

struct Expectations {
  Real softplus;  ///< S; not computed unless kWithSoftplus.
  Real sigmoid;   ///< P.
  Real slope;     ///< W.
};

/// cosh(x) - 1, from x² <= 1.
HAARFLOW_REAL_FUNCTION Real cosh_less_one(Real square) {
  Real sum = real_of(1);
  for (int n = 18; n > 2; n -= 2) sum = mul_add(square * real_of(1.0 / (n * (n - 1))), sum, real_of(1));
  return real_of(0.5) * square * sum;
}

/// For a = -b <= 0 and s <= 1: the trapezoid rule in t = a + s u. With e = exp(a) and c = 2 cosh(s u), the nodes u and
/// -u share the denominator 1 + e² + e c, and c follows from node to node by Reinsch's recurrence.
template <bool kWithSoftplus>
HAARFLOW_REAL_FUNCTION Expectations narrow_rule(const Quadrature& rule, Real b, Real variance) {
  const Real e = exp(real_of(0) - b);
  const Real e2 = e * e;
  const Real base = real_of(1) + e2;
  const Real half_bend = cosh_less_one(variance * real_of(Quadrature::kNarrowStep * Quadrature::kNarrowStep));
  const Real bend = half_bend + half_bend;
  Real c = real_of(2);
  Real rise = bend;
  Expectations sums = {real_of(0), real_of(0), real_of(0)};
  for (int k = 0; k < Quadrature::kNarrowNodes; ++k) {  // NOLINT(modernize-loop-convert): a card would copy the rule.
    const double weight = rule.narrow[k];
    const Real inverse = real_of(1) / mul_add(e, c, base);
    const Real share = real_of(weight) * inverse;
    sums.sigmoid = mul_add(share, c + real_of(2) * e, sums.sigmoid);
    sums.slope = mul_add(share * inverse, mul_add(c, base, real_of(4) * e), sums.slope);
    if constexpr (kWithSoftplus) sums.softplus = mul_add(real_of(weight), log1p(mul_add(e, c, e2)), sums.softplus);
    c = c + rise;
    rise = mul_add(bend, c, rise);
  }
  return {sums.softplus, e * sums.sigmoid, e * sums.slope};
}

// For a = -b <= 0 and s >= 1: P is the integral of exp(a z + s² z² / 2) pi / sin(pi z) / (2 pi i) up a vertical line
// with 0 < Re z < 1. W has a factor z more, and S one less. The line is moved to the saddle point c = b / s², where
// nothing oscillates, and summed by the midpoint rule in u = s Im z. What the move and the rule miss is a residue at
// each integer.

/// The sum along the line.
template <bool kWithSoftplus>
HAARFLOW_REAL_FUNCTION Expectations along_line(const Quadrature& rule, Real b, Real variance, Real s) {
  const Real c = b / variance;
  Real sine, cosine;
  sincospi(c, &sine, &cosine);
  const Real step = real_of(Quadrature::kWideStep) / s;
  const Real half_step = real_of(std::numbers::pi / 2) * step;
  const Real excess = cosh_less_one(half_step * half_step);
  Real ch = real_of(1) + excess;  // cosh(pi y) and sinh(pi y), at the node y = Im z.
  Real sh = sqrt(excess * (excess + real_of(2)));
  const Real step_ch = mul_add(sh + sh, sh, real_of(1));
  const Real step_sh = (sh + sh) * ch;
  Real even = real_of(0), odd = real_of(0), softplus = real_of(0);
  for (int k = 0; k < Quadrature::kWideNodes; ++k) {
    const Real share = real_of(rule.wide[k]) / mul_add(sh, sh, sine * sine);
    const Real y = real_of(k + 0.5) * step;
    even = mul_add(share, ch, even);
    odd = mul_add(share, y * sh, odd);
    if constexpr (kWithSoftplus) {
      softplus = mul_add(share, (c * sine * ch - y * cosine * sh) / mul_add(c, c, y * y) / s, softplus);
    }
    const Real next_sh = mul_add(sh, step_ch, ch * step_sh);
    ch = mul_add(ch, step_ch, sh * step_sh);
    sh = next_sh;
  }
  const Real height = exp(real_of(-0.5) * b * c);
  const Real sigmoid = height / s * sine * even;
  return {height * softplus, sigmoid, mul_add(c, sigmoid, height / s * cosine * odd)};
}

/// The line and the residues. The pole k is x = |k| s -+ b / s beyond the line, and weighs exp(-b k + s² k² / 2) / (1 +
/// exp(kDecay x)). Both exponentials are progressions in k. Where one is capped or overflows, the term is 0 or left
/// out.
template <bool kWithSoftplus>
HAARFLOW_REAL_FUNCTION Expectations wide_rule(const Quadrature& rule, Real b, Real variance) {
  constexpr double kDecay = 2 * std::numbers::pi / Quadrature::kWideStep;
  const Real reach = real_of(4.8);  // A pole further beyond the line adds less than 2e-17 of the result.
  const Real one = real_of(1);
  const auto capped_exp = [](Real x) { return exp(fmin(x, real_of(700))); };
  const Real s = sqrt(variance);
  const Real r = b / s;
  Expectations sums = along_line<kWithSoftplus>(rule, b, variance, s);
  const Real bend = capped_exp(variance);
  const Real rise = capped_exp(real_of(kDecay) * s);
  const Real at_zero = capped_exp(real_of(kDecay) * r);
  const auto add_poles = [&](int side, int count, Real residue, Real beyond, Real damping) {
    Real ratio = residue;
    for (int k = 1; k <= count && any_of(beyond < reach); ++k) {
      const Real term = choose(beyond < reach, real_of(k % 2 == 1 ? 1 : -1) * residue / (one + damping), real_of(0));
      sums.sigmoid = mul_add(term, real_of(side), sums.sigmoid);
      sums.slope = mul_add(term, real_of(k), sums.slope);
      if constexpr (kWithSoftplus) sums.softplus = sums.softplus + term / real_of(k);
      ratio = ratio * bend;
      residue = residue * ratio;
      damping = damping * rise;
      beyond = beyond + s;
    }
  };
  const Real first = capped_exp(mul_add(real_of(0.5), variance, real_of(0) - b));
  add_poles(1, 9, first, s - r, rise / at_zero);
  add_poles(-1, 4, bend / first, s + r, rise * at_zero);
  const Real origin = choose(r < reach, one / (one + at_zero), real_of(0));  // For S this pole is double.
  sums.sigmoid = sums.sigmoid + origin;
  if constexpr (kWithSoftplus) sums.softplus = mul_add(origin, real_of(kDecay) * s * (one - origin) - b, sums.softplus);
  return sums;
}

/// P and S are NaN unless both arguments are finite.
template <bool kWithSoftplus>
HAARFLOW_REAL_FUNCTION Expectations expectations(const Quadrature& rule, Real mean, Real variance) {
  const Real zero = real_of(0), one = real_of(1);
  const Real b = fabs(mean);
  Expectations left = {zero, zero, zero};  // At -b.
  if (any_of(variance <= one)) left = narrow_rule<kWithSoftplus>(rule, b, fmin(variance, one));
  if (const auto is_wide = variance > one; any_of(is_wide)) {
    const Expectations wide = wide_rule<kWithSoftplus>(rule, b, fmax(variance, one));
    left = {choose(is_wide, wide.softplus, left.softplus), choose(is_wide, wide.sigmoid, left.sigmoid),
            choose(is_wide, wide.slope, left.slope)};
  }
  const Real flaw = mean * zero + variance * zero;
  return {left.softplus + fmax(mean, zero) + flaw, choose(mean > zero, one - left.sigmoid, left.sigmoid) + flaw,
          left.slope};
}
