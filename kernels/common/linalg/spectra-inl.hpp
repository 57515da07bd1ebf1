// Part of steps-inl.hpp: eigenvalues and singular values, by a reduction and then the QR iteration.

/// Sweeps until the subdiagonal, which begins `work`, is negligible. Unless a side's `vectors` have no rows, they get
/// its rotations.
template <class Sweep, class Team, class N, class Real>
HAARFLOW_INLINE void diagonalize(Team team, Matrix<Real> d, Matrix<Real> work, const Matrix<N>* vectors) {
  constexpr int kMostSweepsForEachValue = 30;  // As in LAPACK. It takes about two.
  constexpr int kColumns = 2 * Sweep::kSides;
  const Size n = d.rows;
  const Matrix<Real> e = work.part(0, 0, n - 1, 1);
  const Matrix<Real> lengths = work.part(n, 0, kGatheredSweeps, 1);
  const Rotations<Real> rotations = {
      &work(n + kGatheredSweeps), n, kColumns * kGatheredSweeps, work.down, n * work.down, false};
  Size last = n - 1;
  for (Size sweeps = 0; sweeps < kMostSweepsForEachValue * n; sweeps += kGatheredSweeps) {
    for (int k = 0; team.is_first() && k < kGatheredSweeps; ++k) {
      last = Sweep::run(d, e, last, rotations.from(0, kColumns * k));
      lengths(k) = Real(last);
    }
    const bool goes_on = team.any(team.is_first() && last > 0);
    for (int side = 0; side < Sweep::kSides; ++side) {
      if (vectors[side].rows > 0) rotate(team, vectors[side], rotations.from(0, 2 * side), lengths, Sweep::kSides);
    }
    team.prefetch();
    team.sync();
    if (!goes_on) return;
  }
  for (Size i = 0; team.is_first() && i < last; ++i) fail(team, Sweep::is_coupled(e(i), d(i + 1)), Real(kNotConverged));
  team.sync();
}

/// Sorts the values to rise, and the columns of `count` matrices with them. It overwrites `places`.
template <class Team, class N, class Real>
HAARFLOW_ROUTINE void sort(Team team, Matrix<Real> d, Matrix<Real> places, const Matrix<N>* vectors, int count) {
  for (Size k = 0; team.is_first() && k + 1 < d.rows; ++k) {
    Real least = d(k), found(0), place(1);
    for (Size i = k + 1; i < d.rows; ++i, place = place + Real(1)) {
      found = choose(d(i) < least, place, found);
      least = smaller(d(i), least);
    }
    place = Real(1);
    for (Size i = k + 1; i < d.rows; ++i, place = place + Real(1)) d(i) = choose(found == place, d(k), d(i));
    d(k) = least;
    places(k) = found;
  }
  team.sync();
  for (int side = 0; side < count; ++side) {
    for (Size k = 0; k + 1 < d.rows; ++k) swap_rows(team, vectors[side].transposed().from(k, 0), places(k));
  }
  team.sync();
}

/// Multiplies each column by the sign of its value, or by 1 without `values`. A rotation by the identity can change the
/// sign of a zero, and other lanes decide how many there are. So this also makes every zero positive. No barrier.
template <class Team, class N, class Real>
HAARFLOW_INLINE void settle_signs(Team team, Matrix<N> z, const Matrix<Real>* values) {
  for (const Size j : team.columns(0, z.cols)) {
    const Real sign = values != nullptr ? choose((*values)(j) < Real(0), Real(-1), Real(1)) : Real(1);
    for (const Size i : team.rows(0, z.rows)) z(i, j) = add_product(constant<N>(0), z(i, j), sign);
  }
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const Eigh& step) {
  using Real = typename Team::Real;
  const auto a = view(team, step.a), work = view(team, step.work);
  const auto d = view(team, step.values), real_work = view(team, step.real_work);
  const auto vectors = a.part(0, 0, step.has_vectors != 0 ? a.rows : 0, a.cols);
  tridiagonalize(team, a, work, d, real_work);
  if (vectors.rows > 0) form_bordered_q(team, a, work, a);
  diagonalize<TridiagonalSweep>(team, d, real_work, &vectors);
  settle_signs<Team, typename Team::Number, Real>(team, vectors, nullptr);
  sort(team, d, real_work, &vectors, step.has_vectors);
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const Svd& step) {
  using Real = typename Team::Real;
  using Number = typename Team::Number;
  const auto a = view(team, step.a), work = view(team, step.work);
  const auto d = view(team, step.values), real_work = view(team, step.real_work);
  const bool has_vectors = step.has_vectors != 0;
  const Matrix<Number> vectors[2] = {a.part(0, 0, has_vectors ? a.rows : 0, a.cols),
                                     view(team, step.vh).transposed().part(0, 0, has_vectors ? a.cols : 0, a.cols)};
  bidiagonalize(team, a, work, d, real_work);
  if (has_vectors) {
    form_bordered_q(team, a.transposed(), work.column(1), vectors[1]);
    form_q(team, view(team, step.u), work.column(0));
  }
  diagonalize<BidiagonalSweep>(team, d, real_work, vectors);
  settle_signs<Team, Number, Real>(team, vectors[0], nullptr);
  settle_signs(team, vectors[1], &d);
  team.sync();
  for (const Size i : team.each(0, d.rows)) d(i) = -absolute(d(i));
  team.sync();
  sort(team, d, real_work, vectors, has_vectors ? 2 : 0);
  for (const Size i : team.each(0, d.rows)) d(i) = absolute(d(i));
  team.sync();
}
