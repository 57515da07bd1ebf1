// Part of steps-inl.hpp: sweeps of the QR iteration on tridiagonal and bidiagonal matrices whose norms are near 1.
//
// A sweep runs from the first row to the last that any lane still needs. Each lane takes its shift from its own last
// unreduced block, and starts afresh below each negligible entry, where its rotation is exactly the identity. So no
// lane waits for another, and none is changed by another's sweeps. A sweep is for one worker, and returns how many
// rotations it made: 0 once all lanes have converged. `last` is what the one before returned.

/// Cosines in column 0 and sines in column 1. Rotation i turns columns (x, y) i and i + 1 to (c x + s y, c y - s x).
template <class Real>
using Rotations = Matrix<Real>;

struct TridiagonalSweep {
  static constexpr int kSides = 1;

  template <class Real>
  HAARFLOW_INLINE static MaskOf<Real> is_coupled(Real e, Real d) {
    return e * e > add_product(Real(1), d, d) * Real(kEpsilon<ScalarOf<Real>> * kEpsilon<ScalarOf<Real>>);
  }

  /// With Wilkinson's shift, subtracted explicitly.
  template <class Real>
  HAARFLOW_INLINE static Size run(Matrix<Real> d, Matrix<Real> e, Size last, Rotations<Real> rotations) {
    const Real zero(0), one(1);
    Real above = zero, corner = zero, coupling = one;
    Size end = 0;
    for (Size i = 0; i < last; ++i) {
      const auto coupled = is_coupled(e(i), d(i + 1));
      e(i) = choose(coupled, e(i), zero);
      above = choose(coupled, d(i), above);
      corner = choose(coupled, d(i + 1), corner);
      coupling = choose(coupled, e(i), coupling);
      end = in_any_lane(coupled) ? i + 1 : end;
    }
    if (end == 0) return 0;
    const Real half_gap = (above - corner) * Real(0.5);
    const Real square = coupling * coupling;
    const Real shift =
        corner - square / (half_gap + with_sign(root(add_product(square, half_gap, half_gap)), half_gap));

    Real p = d(0) - shift, gamma = p, c = one, s = zero;
    auto was_coupled = one < zero;
    for (Size i = 0; i < end; ++i) {
      const Real entry = e(i), next = d(i + 1) - shift;
      const auto coupled = !(entry == zero);
      const Real r = root(add_product(entry * entry, p, p));
      const Real inverse = one / r;
      const Real next_p = choose(coupled, subtract_product(p * next, c, entry * entry) * inverse, next);
      if (i > 0) e(i - 1) = s * choose(coupled, r, p);
      rotations(i, 0) = c = choose(coupled, p * inverse, one);
      rotations(i, 1) = s = choose(coupled, entry * inverse, zero);
      const Real next_gamma = c * next_p;
      d(i) = choose(coupled, gamma + (d(i + 1) - next_gamma), choose(was_coupled, gamma + shift, d(i)));
      p = next_p;
      gamma = next_gamma;
      was_coupled = coupled;
    }
    e(end - 1) = s * p;
    d(end) = choose(was_coupled, gamma + shift, d(end));
    return end;
  }
};

/// c f + s g = r and c g - s f = 0. If both are far below rounding, g is dropped.
template <class Real>
struct Rotation {
  Real c, s, r;

  HAARFLOW_INLINE Rotation(Real f, Real g) : c(1), s(0), r(f) {
    const Real squares = add_product(g * g, f, f);
    const auto turns = !(g == Real(0)) && squares > Real(kLeastSquares<Real>);
    const Real length = root(squares);
    const Real inverse = Real(1) / length;
    c = choose(turns, f * inverse, c);
    s = choose(turns, g * inverse, s);
    r = choose(turns, length, r);
  }
};

struct BidiagonalSweep {
  static constexpr int kSides = 2;  ///< The left rotations, and then the right.

  template <class Real>
  HAARFLOW_INLINE static MaskOf<Real> is_coupled(Real e, Real d) {
    return absolute(e) > add_product(Real(1), absolute(d), Real(4)) * Real(kEpsilon<ScalarOf<Real>>);
  }

  /// Golub and Kahan's, shifted by the smaller singular value of the last 2 x 2 block. A lane with a zero on the
  /// diagonal of an unreduced block takes Demmel and Kahan's sweep without a shift, which splits that zero off.
  template <class Real>
  HAARFLOW_INLINE static Size run(Matrix<Real> d, Matrix<Real> e, Size last, Rotations<Real> rotations) {
    const Real zero(0), one(1), negligible(kEpsilon<ScalarOf<Real>>);
    const auto never = one < zero;
    Real above = one, corner = one, coupling = one;
    auto is_unshifted = never;
    Size end = 0;
    for (Size i = 0; i < last; ++i) {
      const auto coupled = is_coupled(e(i), d(i + 1));
      e(i) = choose(coupled, e(i), zero);
      for (int k = 0; k < 2; ++k) {
        const auto vanishes = coupled && absolute(d(i + k)) < negligible;
        d(i + k) = choose(vanishes, zero, d(i + k));
        is_unshifted = is_unshifted || vanishes;
      }
      above = choose(coupled, absolute(d(i)), above);
      corner = choose(coupled, absolute(d(i + 1)), corner);
      coupling = choose(coupled, e(i), coupling);
      end = in_any_lane(coupled) ? i + 1 : end;
    }
    if (end == 0) return 0;
    const Real square = coupling * coupling, sum = above + corner, gap = above - corner;
    const Real shift =
        Real(2) * above * corner / (root(add_product(square, sum, sum)) + root(add_product(square, gap, gap)));

    // Row i as the last rotation left it; and the entries that the next one is made from, in units of `factor`.
    Real diagonal = d(0), entry = e(0), f = zero, g = zero, factor = one;
    auto was_coupled = never;
    for (Size i = 0; i < end; ++i) {
      const auto coupled = !(e(i) == zero);
      const auto starts = coupled && !was_coupled;
      const Real shifted = (absolute(diagonal) - shift) * (absolute(diagonal) + shift);
      const Rotation<Real> right(choose(starts, choose(is_unshifted, diagonal, shifted), f),
                                 choose(starts, choose(is_unshifted, entry, diagonal * entry), g));
      if (i > 0) e(i - 1) = choose(was_coupled, right.r * factor, zero);
      const Rotation<Real> left(add_product(right.s * entry, right.c, diagonal), right.s * d(i + 1));
      entry = choose(is_unshifted, zero, subtract_product(right.c * entry, right.s, diagonal));
      const Real below = right.c * d(i + 1);
      const Real next = i + 1 < end ? e(i + 1) : zero;
      d(i) = left.r;
      f = choose(is_unshifted, below, add_product(left.s * below, left.c, entry));
      g = choose(is_unshifted && coupled, next, left.s * next);
      factor = choose(is_unshifted, left.s, one);
      diagonal = subtract_product(left.c * below, left.s, entry);
      entry = left.c * next;
      was_coupled = coupled;
      rotations(i, 0) = left.c;
      rotations(i, 1) = left.s;
      rotations(i, 2) = right.c;
      rotations(i, 3) = right.s;
    }
    e(end - 1) = f * factor;
    d(end) = diagonal;
    return end;
  }
};

/// Applies the gathered sweeps to Z, a few rows at a time. Sweep k has `lengths(k)` rotations, from column
/// 2 `sides` k of `rotations` on. No barrier.
template <class Team, class N, class Real>
HAARFLOW_ROUTINE void rotate(Team team, Matrix<N> z, Rotations<Real> rotations, Matrix<Real> lengths, int sides) {
  constexpr int kHeight = kLinesAtOnce<Team>;
  for (const Size strip : team.each(0, (z.rows + kHeight - 1) / kHeight)) {
    Size rows[kHeight];  // Past the edge, the last again.
    for (int r = 0; r < kHeight; ++r) rows[r] = lesser(strip * kHeight + r, z.rows - 1);
    for (int sweep = 0; sweep < kGatheredSweeps; ++sweep) {
      const auto length = static_cast<Size>(first_lane(lengths(sweep)));
      if (length == 0) break;
      const Rotations<Real> own = rotations.from(0, 2 * sides * sweep);
      N x[kHeight];
      for (int r = 0; r < kHeight; ++r) x[r] = z(rows[r], 0);
      for (Size i = 0; i < length; ++i) {
        const Real c = own(i, 0), s = own(i, 1);
        for (int r = 0; r < kHeight; ++r) {
          const N y = z(rows[r], i + 1);
          z(rows[r], i) = add_product(x[r] * c, y, s);
          x[r] = subtract_product(y * c, x[r], s);
        }
      }
      for (int r = 0; r < kHeight; ++r) z(rows[r], length) = x[r];
    }
  }
}
