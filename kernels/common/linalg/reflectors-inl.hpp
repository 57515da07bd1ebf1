// Part of steps-inl.hpp: Householder's reflectors H = I - tau v v*, with v_0 = 1 and LAPACK's signs, and the reductions
// that are made of them.

/// Calls add(i, sums) for the rows from `first` to before `end`. A long column is summed in runs: one chain of
/// additions would err enough to hide a rank in single precision.
template <int kCount, class N, class Add>
HAARFLOW_INLINE void sum_rows(Size first, Size end, N (&sums)[kCount], const Add& add) {
  constexpr Size kRun = 128;
  for (Size i = first; i < lesser(end, kRun); ++i) add(i, sums);
  for (Size top = kRun; top < end; top += kRun) {
    N run[kCount];
    for (int s = 0; s < kCount; ++s) run[s] = constant<N>(0);
    for (Size i = top; i < lesser(end, top + kRun); ++i) add(i, run);
    for (int s = 0; s < kCount; ++s) sums[s] = sums[s] + run[s];
  }
}

/// sum |x_i|² over i > 0. No barrier.
template <class N>
HAARFLOW_INLINE RealOf<N> squares_below(Matrix<N> x) {
  using Real = RealOf<N>;
  Real sums[2] = {Real(0), Real(0)};  // Two chains of additions.
  sum_rows(1, x.rows, sums, [&](Size i, Real* into) HAARFLOW_LAMBDA {
    const Real next = add_inner(into[1], x(i), x(i));
    into[1] = into[0];
    into[0] = next;
  });
  return sums[0] + sums[1];
}

/// As xLARFG: returns the tau for which H* x = (beta, 0, ..., 0) with a real beta, and leaves beta and v in x.
template <class Team, class N>
HAARFLOW_INLINE N make_reflector(Team team, Matrix<N> x) {
  using Real = RealOf<N>;
  using Scalar = ScalarOf<N>;

  constexpr auto kRescale = static_cast<Scalar>(sizeof(Scalar) == sizeof(float) ? 0x1p100 : 0x1p600);
  const Real zero(0), one(1);
  N alpha = x(0);
  Real squares = squares_below(x);
  Real total = add_inner(squares, alpha, alpha);
  Real scale = one, unit = one;
  if (const auto is_small = total<Real(kLeastSquares<N>), is_large = total> Real(1 / kLeastSquares<N>);
      in_any_lane(is_small || is_large)) {
    scale = choose(is_small, Real(kRescale), choose(is_large, Real(1 / kRescale), one));
    unit = one / scale;
    Real rescaled = zero;
    for (Size i = 1; i < x.rows; ++i) rescaled = add_inner(rescaled, x(i) * scale, x(i) * scale);
    squares = choose(is_small || is_large, rescaled, squares);
    alpha = alpha * scale;
    total = add_inner(squares, alpha, alpha);
  }
  const auto is_done = squares == zero && imaginary_of(alpha) == zero;
  const Real beta = -with_sign(root(total), real_of(alpha));
  const N gap = alpha - from_real<N>(beta);
  const N tau = choose(is_done, constant<N>(0), gap * (-one / beta));
  N inverse;
  if constexpr (kIsPair<N>) {
    inverse = conjugate(gap) * (one / add_inner(zero, gap, gap));
  } else {
    inverse = one / gap;
  }
  inverse = choose(is_done, constant<N>(0), inverse);
  team.sync();
  for (const Size i : team.each(1, x.rows)) x(i) = x(i) * scale * inverse;
  if (team.is_first()) x(0) = choose(is_done, x(0), from_real<N>(beta * unit));
  team.sync();
  return tau;
}

/// C = (I - tau v v*) C, on kWidth columns from `first` on. Past the edge it repeats the last. For one worker.
template <int kWidth, class N>
HAARFLOW_INLINE void reflect_columns(Matrix<N> v, N tau, Matrix<N> c, Size first) {
  Size cols[kWidth];
  N w[kWidth], x[kWidth];
  for (int s = 0; s < kWidth; ++s) {
    cols[s] = lesser(first + s, c.cols - 1);
    x[s] = w[s] = c(0, cols[s]);
  }
  sum_rows(1, c.rows, w, [&](Size i, N* into) HAARFLOW_LAMBDA {
    const N entry = conjugate(v(i));
    for (int s = 0; s < kWidth; ++s) into[s] = add_product(into[s], entry, c(i, cols[s]));
  });
  for (int s = 0; s < kWidth; ++s) {
    w[s] = w[s] * tau;
    c(0, cols[s]) = x[s] - w[s];
  }
  for (Size i = 1; i < c.rows; ++i) {
    const N entry = v(i);
    for (int s = 0; s < kWidth; ++s) x[s] = subtract_product(c(i, cols[s]), entry, w[s]);
    for (int s = 0; s < kWidth; ++s) c(i, cols[s]) = x[s];
  }
}

/// The same with both of V's two reflectors, in two passes over C instead of four.
template <int kWidth, class N>
HAARFLOW_INLINE void reflect_columns_twice(Matrix<N> v, Matrix<N> tau, Matrix<N> c, Size first, bool is_adjoint) {
  Size cols[kWidth];
  N sums[2 * kWidth + 1], x[kWidth];
  N* const w[2] = {sums, sums + kWidth};
  N& overlap = sums[2 * kWidth] = conjugate(v(1, 0));  // v_0* v_1.
  for (int s = 0; s < kWidth; ++s) {
    cols[s] = lesser(first + s, c.cols - 1);
    w[1][s] = c(1, cols[s]);
    w[0][s] = add_product(c(0, cols[s]), overlap, w[1][s]);
  }
  sum_rows(2, c.rows, sums, [&](Size i, N* into) HAARFLOW_LAMBDA {
    const N entries[2] = {conjugate(v(i, 0)), conjugate(v(i, 1))};
    into[2 * kWidth] = add_product(into[2 * kWidth], entries[0], v(i, 1));
    for (int s = 0; s < kWidth; ++s) {
      for (int k = 0; k < 2; ++k) into[k * kWidth + s] = add_product(into[k * kWidth + s], entries[k], c(i, cols[s]));
    }
  });
  for (int s = 0; s < kWidth; ++s) {
    if (is_adjoint) {
      w[0][s] = w[0][s] * conjugate(tau(0));
      w[1][s] = subtract_product(w[1][s], conjugate(overlap), w[0][s]) * conjugate(tau(1));
    } else {
      w[1][s] = w[1][s] * tau(1);
      w[0][s] = subtract_product(w[0][s], overlap, w[1][s]) * tau(0);
    }
    x[s] = c(0, cols[s]) - w[0][s];
  }
  for (int s = 0; s < kWidth; ++s) c(0, cols[s]) = x[s];
  for (Size i = 1; i < c.rows; ++i) {
    const N entries[2] = {v(i, 0), i == 1 ? constant<N>(1) : v(i, 1)};
    for (int s = 0; s < kWidth; ++s)
      x[s] = subtract_product(subtract_product(c(i, cols[s]), entries[0], w[0][s]), entries[1], w[1][s]);
    for (int s = 0; s < kWidth; ++s) c(i, cols[s]) = x[s];
  }
}

/// The columns that a worker reflects at once, or the rows that it rotates.
template <class Team>
inline constexpr int kLinesAtOnce = Team::kIsAlone ? Team::kTile : 1;

/// C = (I - tau v v*) C.
template <class Team, class N>
HAARFLOW_INLINE void reflect(Team team, Matrix<N> v, N tau, Matrix<N> c) {
  constexpr int kWidth = kLinesAtOnce<Team>;
  for (const Size tile : team.each(0, (c.cols + kWidth - 1) / kWidth))
    reflect_columns<kWidth>(v, tau, c, tile * kWidth);
  team.prefetch();
  team.sync();
}

/// C = Q* C or Q C, for Q = H_0 H_1 ... from the columns of V. A few columns of C meet all while they are in the cache.
template <class Team, class N>
HAARFLOW_ROUTINE void reflect_by_panel(Team team, Matrix<N> v, Matrix<N> tau, Matrix<N> c, bool is_adjoint) {
  constexpr int kWidth = kLinesAtOnce<Team>;
  const Size pairs = v.cols / 2, odd = v.cols - 1;
  if (v.cols % 2 == 1 && !is_adjoint) reflect(team, v.column(odd, odd), tau(odd), c.from(odd, 0));
  for (const Size tile : team.each(0, (c.cols + kWidth - 1) / kWidth)) {
    for (Size n = 0; n < pairs; ++n) {
      const Size k = 2 * (is_adjoint ? n : pairs - 1 - n);
      reflect_columns_twice<kWidth>(v.from(k, k), tau.from(k, 0), c.from(k, 0), tile * kWidth, is_adjoint);
    }
    team.prefetch();
  }
  team.sync();
  if (v.cols % 2 == 1 && is_adjoint) reflect(team, v.column(odd, odd), conjugate(tau(odd)), c.from(odd, 0));
}

/// Clears the first column below its first entry, and keeps the reflector there and in `tau`.
template <class Team, class N>
HAARFLOW_ROUTINE void clear_first_column(Team team, Matrix<N> a, N& tau) {
  const bool is_needed = kIsPair<N> || a.rows > 1;
  const N factor = is_needed ? make_reflector(team, a.column(0)) : constant<N>(0);
  if (team.is_first()) tau = factor;
  is_needed&& a.cols > 1 ? reflect(team, a.column(0), conjugate(factor), a.from(0, 1)) : team.sync();
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const Qr& step) {
  const auto a = view(team, step.a);
  const auto tau = view(team, step.tau);
  for (Size first = 0; first < tau.rows; first += Team::kPanel) {
    const auto panel = a.part(first, first, a.rows - first, lesser(Team::kPanel, tau.rows - first));
    for (Size k = 0; k < panel.cols; ++k) clear_first_column(team, panel.from(k, k), tau(first + k));
    if (first + panel.cols < a.cols)
      reflect_by_panel(team, panel, tau.from(first, 0), a.from(first, first + panel.cols), true);
  }
}

template <class Team, class N>
HAARFLOW_ROUTINE void form_q(Team team, Matrix<N> a, Matrix<N> tau) {
  const auto zero = constant<N>(0), one = constant<N>(1);
  for (const Size j : team.columns(tau.rows, a.cols)) {
    for (const Size i : team.rows(0, a.rows)) a(i, j) = i == j ? one : zero;
  }
  team.sync();
  for (Size end = tau.rows, first = 0; end > 0; end = first) {
    first = (end - 1) / Team::kPanel * Team::kPanel;
    const auto panel = a.part(first, first, a.rows - first, end - first);
    if (end < a.cols) reflect_by_panel(team, panel, tau.from(first, 0), a.from(first, end), false);
    for (Size k = end - 1; k >= first; --k) {
      const N factor = tau(k);
      if (k + 1 < end) reflect(team, a.column(k, k), factor, a.part(k, k + 1, a.rows - k, end - k - 1));
      for (const Size i : team.each(0, k + 1)) a(i, k) = i < k ? zero : one - factor;
      for (const Size i : team.each(k + 1, a.rows)) a(i, k) = subtract_product(zero, a(i, k), factor);
      team.sync();
    }
  }
}

template <class Team>
HAARFLOW_INLINE void execute(Team team, const FormQ& step) {
  form_q(team, view(team, step.a), view(team, step.tau));
}

/// Q = diag(1, H_0 H_1 ...), from reflectors that start below the diagonal of A, which may be Q itself.
template <class Team, class N>
HAARFLOW_ROUTINE void form_bordered_q(Team team, Matrix<N> a, Matrix<N> tau, Matrix<N> q) {
  for (const Size i : team.each(0, q.rows)) {
    for (Size j = i - 1; j > 0; --j) q(i, j) = a(i, j - 1);
    q(0, i) = q(i, 0) = constant<N>(i == 0 ? 1 : 0);
  }
  team.sync();
  form_q(team, q.from(1, 1), tau.part(0, 0, q.rows - 1, 1));
}

/// The vectors of one pass of tridiagonalize(), all indexed by row.
template <class N>
struct Reflections {
  Matrix<N> v, w;  ///< Of the last reflector: A -= v w* + w v* is yet to be done.
  Matrix<N> u, y;  ///< Of the next: y = A u.

  HAARFLOW_INLINE static N apply(N entry, N v_i, N w_i, N conjugate_v_j, N conjugate_w_j) {
    return subtract_product(subtract_product(entry, v_i, conjugate_w_j), w_i, conjugate_v_j);
  }
};

/// That pass, on kWidth columns from `first` on. With kIsLower it works on the lower triangle alone, and adds to y;
/// else on all rows from `top` on, and sets these columns' entries of y. For one worker.
template <int kWidth, bool kIsLower, class N>
HAARFLOW_INLINE void pass_columns(Matrix<N> a, Reflections<N> h, Size first, Size top) {
  N v[kWidth], w[kWidth], u[kWidth], y[kWidth];
  for (int s = 0; s < kWidth; ++s) {
    v[s] = conjugate(h.v(first + s));
    w[s] = conjugate(h.w(first + s));
    u[s] = h.u(first + s);
    y[s] = kIsLower ? h.y(first + s) : constant<N>(0);
  }
  for (int r = 0; kIsLower && r < kWidth; ++r) {
    for (int s = 0; s <= r; ++s) {
      N entry = h.apply(a(first + r, first + s), conjugate(v[r]), conjugate(w[r]), v[s], w[s]);
      if (s == r) entry = from_real<N>(real_of(entry));
      a(first + r, first + s) = entry;
      y[s] = add_product(y[s], conjugate(entry), u[r]);
      if (s < r) y[r] = add_product(y[r], entry, u[s]);
    }
  }
  for (Size i = kIsLower ? first + kWidth : top; i < a.rows; ++i) {
    const N v_i = h.v(i), w_i = h.w(i), u_i = h.u(i);
    N y_i = kIsLower ? h.y(i) : constant<N>(0);
    for (int s = 0; s < kWidth; ++s) {
      const N entry = a(i, first + s) = h.apply(a(i, first + s), v_i, w_i, v[s], w[s]);
      y[s] = add_product(y[s], conjugate(entry), u_i);
      y_i = add_product(y_i, entry, u[s]);
    }
    if constexpr (kIsLower) h.y(i) = y_i;
  }
  for (int s = 0; s < kWidth; ++s) h.y(first + s) = y[s];
}

/// A = Q T Q*, with the diagonal d and the subdiagonal e of a real T. The reflectors stay below A's subdiagonal, and in
/// the first column of `work`. One pass over A applies a reflector and multiplies by the next one's vector.
template <class Team, class N>
HAARFLOW_ROUTINE void tridiagonalize(Team team, Matrix<N> a, Matrix<N> work, Matrix<RealOf<N>> d, Matrix<RealOf<N>> e) {
  using Real = RealOf<N>;
  constexpr int kWidth = Team::kTile >= 4 ? 4 : kIsPair<N> ? 1 : 2;
  const Size n = a.rows;
  Reflections<N> h = {work.column(1), work.column(1), a, work.column(2)};
  for (const Size i : team.each(0, n)) h.w(i) = constant<N>(0);
  team.sync();
  for (Size k = 0;; ++k) {
    h.u = a.column(k);
    const N v_k = conjugate(h.v(k)), w_k = conjugate(h.w(k));
    for (const Size i : team.each(k, n)) {
      h.u(i) = h.apply(h.u(i), h.v(i), h.w(i), v_k, w_k);
      h.y(i) = constant<N>(0);
    }
    team.sync();
    if (team.is_first()) d(k) = real_of(a(k, k));
    if (k + 1 == n) break;
    const N tau = make_reflector(team, a.column(k, k + 1));
    if (team.is_first()) {
      work(k) = tau;
      e(k) = real_of(h.u(k + 1));
      h.u(k + 1) = constant<N>(1);
    }
    team.sync();
    if constexpr (Team::kIsAlone) {
      Size j = k + 1;
      for (; j + kWidth <= n; j += kWidth) pass_columns<kWidth, true>(a, h, j, j);
      for (; j < n; ++j) pass_columns<1, true>(a, h, j, j);
    } else {
      for (const Size j : team.each(k + 1, n)) pass_columns<1, false>(a, h, j, k + 1);
    }
    team.prefetch();
    team.sync();
    // w = tau y - (|tau|² u* y / 2) u.
    Real product(0);
    for (Size i = k + 1; i < n; ++i) product = add_inner(product, h.u(i), h.y(i));
    const Real along = product * add_inner(Real(0), tau, tau) * Real(0.5);
    for (const Size i : team.each(k + 1, n)) h.w(i) = subtract_product(h.y(i) * tau, h.u(i), along);
    h.v = h.u;
    team.sync();
  }
  team.sync();
}

/// A = Q B Pᵀ, with the diagonal d and the superdiagonal e of a real B. The reflectors of Q stay below A's diagonal and
/// those of P right of its superdiagonal, with the columns of `work`.
template <class Team, class N>
HAARFLOW_ROUTINE void bidiagonalize(Team team, Matrix<N> a, Matrix<N> work, Matrix<RealOf<N>> d, Matrix<RealOf<N>> e) {
  for (Size k = 0; k < a.cols; ++k) {
    clear_first_column(team, a.from(k, k), work(k, 0));
    if (k + 1 < a.cols) clear_first_column(team, a.from(k, k + 1).transposed(), work(k, 1));
  }
  for (const Size k : team.each(0, a.cols)) {
    d(k) = real_of(a(k, k));
    if (k + 1 < a.cols) e(k) = real_of(a(k, k + 1));
  }
  team.sync();
}
