// Part of steps-inl.hpp: products, triangular solves, and the factorisations into triangles. Each takes a panel of
// columns at a time, and leaves most of the work to multiply().

/// multiply(), in tiles of registers that are kWidth wide. One that passes an edge repeats the last row or column.
template <int kWidth, class Team, class N>
HAARFLOW_ROUTINE void multiply_tiles(Team team, Matrix<N> c, Matrix<N> a, Matrix<N> b, bool subtracts) {
  constexpr int kHeight = Team::kTile;
  const auto zero = constant<N>(0);
  for (const Size tile_column : team.columns(0, (c.cols + kWidth - 1) / kWidth)) {
    Size cols[kWidth];
    for (int s = 0; s < kWidth; ++s) cols[s] = lesser(tile_column * kWidth + s, c.cols - 1);
    for (const Size tile_row : team.rows(0, (c.rows + kHeight - 1) / kHeight)) {
      Size rows[kHeight];
      N sums[kHeight][kWidth];
      for (int r = 0; r < kHeight; ++r) {
        rows[r] = lesser(tile_row * kHeight + r, c.rows - 1);
        for (int s = 0; s < kWidth; ++s) sums[r][s] = subtracts ? c(rows[r], cols[s]) : zero;
      }
      team.prefetch();
      for (Size k = 0; k < a.cols; ++k) {
        N left[kHeight];
        for (int r = 0; r < kHeight; ++r) left[r] = conjugate(a(rows[r], k), a.sign());
        for (int s = 0; s < kWidth; ++s) {
          const N right = conjugate(b(k, cols[s]), b.sign());
          for (int r = 0; r < kHeight; ++r) sums[r][s] = subtract_product(sums[r][s], left[r], right);
        }
      }
      for (int r = 0; r < kHeight; ++r) {
        for (int s = 0; s < kWidth; ++s) c(rows[r], cols[s]) = subtracts ? sums[r][s] : zero - sums[r][s];
      }
    }
  }
  team.sync();
}

/// C -= A B, or C = A B. The terms of an entry are taken in order, so its bits do not depend on the tiles.
template <class Team, class N>
HAARFLOW_INLINE void multiply(Team team, Matrix<N> c, Matrix<N> a, Matrix<N> b, bool subtracts) {
  if (c.cols == 1) return multiply_tiles<1>(team, c, a, b, subtracts);
  multiply_tiles<Team::kTile>(team, c, a, b, subtracts);
}

template <class Team>
HAARFLOW_INLINE void execute(Team team, const Multiply& step) {
  multiply(team, view(team, step.c), view(team, step.a), view(team, step.b), step.subtracts != 0);
}

/// B = L^-1 B, for the lower triangle of a panel's diagonal block. A worker takes a column.
template <class Team, class N>
HAARFLOW_INLINE void substitute_panel(Team team, Matrix<N> l, Matrix<N> b, bool has_unit_diagonal) {
  for (Size k = 0; k < l.rows; ++k) {
    const Divisor<N> divide(conjugate(l(k, k), l.sign()));
    team.prefetch();
    for (const Size j : team.each(0, b.cols)) {
      N x = b(k, j);
      for (Size i = 0; i < k; ++i) x = subtract_product(x, conjugate(l(k, i), l.sign()), b(i, j));
      b(k, j) = has_unit_diagonal ? x : divide(x);
    }
  }
  team.sync();
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const Substitute& step) {
  auto l = view(team, step.t);
  auto b = view(team, step.b);
  if (step.part == Part::kUpper) {  // In reverse order it is a lower triangle.
    l = l.flipped().transposed().flipped().transposed();
    b = b.flipped();
  }
  // Few columns of B stay in the cache, and L is read column by column. Many are each brought up to date just once.
  const bool is_narrow = b.cols <= Team::kTile;
  for (Size first = 0; first < l.rows; first += Team::kTile) {
    const Size height = lesser(Team::kTile, l.rows - first), end = first + height;
    const auto panel = b.part(first, 0, height, b.cols);
    if (!is_narrow && first > 0) multiply(team, panel, l.part(first, 0, height, first), b, true);
    substitute_panel(team, l.part(first, first, height, height), panel, step.has_unit_diagonal != 0);
    if (is_narrow && end < l.rows)
      multiply(team, b.from(end, 0), l.part(end, first, l.rows - end, height), panel, true);
  }
}

/// Row i of a panel, left of column `end`: L_ij = (A_ij - sum L_ik conj L_jk) / L_jj. For one worker.
template <class N>
HAARFLOW_INLINE void finish_row(Matrix<N> panel, Size i, Size end, const RealOf<N>* inverses) {
  for (Size j = 0; j < end; ++j) {
    N x = panel(i, j);
    for (Size k = 0; k < j; ++k) x = subtract_product(x, panel(i, k), conjugate(panel(j, k)));
    panel(i, j) = x * inverses[j];
  }
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const Cholesky& step) {
  using Real = typename Team::Real;
  constexpr int kWidth = Team::kTile;
  const auto a = view(team, step.a);
  for (Size first = 0; first < a.rows; first += kWidth) {
    const Size width = lesser(kWidth, a.rows - first);
    const auto panel = a.part(first, first, a.rows - first, width);
    if (first > 0) multiply(team, panel, a.part(first, 0, panel.rows, first), a.from(first, 0).adjoint(), true);
    Real inverses[kWidth] = {};
    for (Size i = 0; team.is_first() && i < width; ++i) {
      finish_row(panel, i, i, inverses);
      Real pivot = real_of(panel(i, i));
      for (Size k = 0; k < i; ++k)
        pivot = real_of(subtract_product(from_real<typename Team::Number>(pivot), panel(i, k), conjugate(panel(i, k))));
      if (const auto fails = !(pivot > Real(0)); in_any_lane(fails))
        fail(team, fails, Real(step.pivots_before + first + i + 1));
      panel(i, i) = from_real<typename Team::Number>(root(pivot));
      inverses[i] = Real(1) / real_of(panel(i, i));
    }
    team.sync();
    for (Size j = 0; !Team::kIsAlone && j < width; ++j) inverses[j] = Real(1) / real_of(panel(j, j));
    for (const Size i : team.each(kWidth, panel.rows)) finish_row(panel, i, kWidth, inverses);
    team.sync();
  }
}

/// Swaps row 0 with row `other`, which differs from lane to lane. A worker takes a column. No barrier.
template <class Team, class N>
HAARFLOW_INLINE void swap_rows(Team team, Matrix<N> a, RealOf<N> other) {
  using Real = RealOf<N>;
  if (!in_any_lane(other > Real(0))) return;
  Size rows[Team::kLanes + 1];
  MaskOf<N> masks[Team::kLanes + 1];
  int count = 0;
  if constexpr (Team::kLanes == 1) {
    rows[0] = static_cast<Size>(first_lane(other));
    masks[0] = other > Real(0);
    count = 1;
  } else {
    Real place(1);
    for (Size i = 1; i < a.rows; ++i, place = place + Real(1)) {
      rows[count] = i;
      masks[count] = other == place;
      count += a.rows <= Team::kLanes || in_any_lane(masks[count]) ? 1 : 0;  // Equal counts are predicted.
    }
  }
  for (const Size j : team.each(0, a.cols)) {
    const N top = a(0, j);
    N chosen = top;
    for (int r = 0; r < count; ++r) {
      const N x = a(rows[r], j);
      a(rows[r], j) = choose(masks[r], top, x);
      chosen = choose(masks[r], x, chosen);
    }
    a(0, j) = chosen;
  }
}

/// The place of a column's first entry of the largest size. No barrier.
template <class N>
HAARFLOW_INLINE RealOf<N> find_pivot(Matrix<N> x) {
  using Real = RealOf<N>;
  Real best = size_of(x(0));
  Real found(0);
  Real place(1);
  for (Size i = 1; i < x.rows; ++i, place = place + Real(1)) {
    const Real size = size_of(x(i));
    found = choose(size > best, place, found);
    best = larger(best, size);
  }
  return found;
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const Eliminate& step) {
  using Real = typename Team::Real;
  using Number = typename Team::Number;
  Real sign(1);
  for (auto a = view(team, step.a);; a = a.from(Team::kPanel, Team::kPanel)) {
    // The last panel takes the right-hand sides along.
    const bool is_last = a.rows <= Team::kPanel;
    const Size width = is_last ? a.cols : Team::kPanel;
    for (Size k = 0; k < Team::kPanel && k + 1 < a.rows; ++k) {
      const Real other = find_pivot(a.column(k, k));
      sign = choose(other > Real(0), -sign, sign);
      team.sync();
      swap_rows(team, a.from(k, is_last ? k : 0), other);
      team.prefetch();
      team.sync();
      const Divisor<Number> divide(choose(size_of(a(k, k)) > Real(0), a(k, k), constant<Number>(1)));
      for (const Size i : team.each(k + 1, a.rows)) {
        const Number multiplier = a(i, k) = divide(a(i, k));
        // A fused product would keep the multiplier's rounding error, and so miss that [1 3; 3 9] is singular.
        for (Size j = k + 1; j < width; ++j) a(i, j) = a(i, j) - rounded_product(multiplier, a(k, j));
      }
      team.sync();
    }
    if (is_last) break;
    const auto u = a.part(0, width, width, a.cols - width);
    substitute_panel(team, a.part(0, 0, width, width), u, true);
    multiply(team, a.from(width, width), a.part(width, 0, a.rows - width, width), u, true);
  }
  if (team.is_first()) view(team, step.sign)(0) = sign;
  team.sync();
}
