// Part of steps-inl.hpp: the steps that go entry by entry.

template <class Team, Formula Kind>
HAARFLOW_ROUTINE void execute(Team team, const Kind& step) {
  for (int lane = 0; team.is_first() && lane < Team::kLanes; ++lane) evaluate(team.item(lane), step);
  team.sync();
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const Check& step) {
  using Real = typename Team::Real;
  const auto a = view(team, step.a);
  const Part part = step.part;
  const Real zero(0);
  auto holds = zero < Real(1);
  for (const Size j : team.columns(0, a.cols)) {
    const Range rows = team.rows(first_row(part, j), end_row(part, j, a.rows));
    if (step.condition == Condition::kFinite) {
      for (const Size i : rows) holds = holds && size_of(a(i, j) * zero) == zero;
    } else if (step.condition == Condition::kZero) {
      for (const Size i : rows) holds = holds && size_of(a(i, j)) == zero;
    } else {
      for (const Size i : rows) holds = holds && !(size_of(a(i, j)) == zero);
    }
  }
  const Real found = team.largest(choose(holds, zero, Real(1)));
  if (team.is_first()) fail(team, found > zero, Real(step.otherwise));
  team.sync();
}

/// Its size, or nearly that. It is finite, unless an entry is NaN.
template <class Team, class N>
HAARFLOW_ROUTINE RealOf<N> largest_entry(Team team, Matrix<N> a) {
  RealOf<N> size(0);
  for (const Size j : team.columns(0, a.cols)) {
    for (const Size i : team.rows(0, a.rows)) size = larger(size, size_of(a(i, j)));
  }
  return smaller(team.largest(size), RealOf<N>(2 / kLeastNormal<N>));
}

/// judge_pair() in each lane: 0 if good, 1 if not Hermitian, and 2 if not finite.
template <class Team>
HAARFLOW_ROUTINE typename Team::Real judge_lanes(Team team, const CheckHermitian& step, typename Team::Real largest,
                                                 int i, int j) {
  using Scalar = typename Team::Scalar;
  Scalar sizes[Team::kLanes], faults[Team::kLanes];
  memcpy(sizes, &largest, sizeof sizes);
  for (int lane = 0; lane < Team::kLanes; ++lane) {
    const Item<Scalar> item = team.item(lane);
    const double diagonal =
        std::sqrt(magnitude(*item.cell(step.a, i, i))) * std::sqrt(magnitude(*item.cell(step.a, j, j)));
    const Status status = judge_pair(item.get(step.a, i, j), conj(item.get(step.a, j, i)), diagonal, step.tolerance,
                                     step.harmless * std::fmax(static_cast<double>(sizes[lane]), step.least_size));
    faults[lane] = status == kNotFinite ? 2 : status == kNotHermitian ? 1 : 0;
  }
  typename Team::Real lanes;
  memcpy(static_cast<void*>(&lanes), faults, sizeof lanes);
  return lanes;
}

/// A pair whose gap is at most this times the smaller of its two diagonal entries is within the tolerance. Nearly all
/// good pairs pass that test, which needs no square root. A gap that is not finite fails it.
HAARFLOW_INLINE double plain_weight(const CheckHermitian& step) {
  return step.tolerance < 1 ? step.tolerance / 2 : 0.5;
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const CheckHermitian& step) {
  using Real = typename Team::Real;
  using Number = typename Team::Number;
  const auto a = view(team, step.a);
  const Real zero(0);
  const Real weight(plain_weight(step)), share(step.takes_mean != 0 ? 0.5 : 0);
  const Real largest = step.harmless > 0 ? largest_entry(team, a) : zero;
  Real worst = zero;
  for (const Size j : team.each(0, a.cols)) {
    const Number gap = a(j, j) - conjugate(a(j, j));
    if (in_any_lane(!(size_of(gap) <= weight * absolute(real_of(a(j, j))))))
      worst = larger(worst, judge_lanes(team, step, largest, j, j));
    if constexpr (kIsPair<Number>) a(j, j).im = zero;
  }
  team.sync();
  for (const Size j : team.columns(0, a.cols)) {
    const Real variance = absolute(real_of(a(j, j)));
    for (const Size i : team.rows(j + 1, a.rows)) {
      Number entry = a(i, j);
      Number gap = conjugate(a(j, i)) - entry;
      if (in_any_lane(!(size_of(gap) <= weight * smaller(variance, absolute(real_of(a(i, i))))))) {
        worst = larger(worst, judge_lanes(team, step, largest, i, j));
        gap = choose(size_of(gap * zero) == zero, gap, constant<Number>(0));  // It can overflow and be tolerated.
      }
      a(i, j) = entry = add_product(entry, gap, share);
      a(j, i) = conjugate(entry);
    }
    team.prefetch();
  }
  worst = team.largest(worst);
  if (team.is_first()) fail(team, worst > zero, choose(worst > Real(1), Real(kNotFinite), Real(kNotHermitian)));
  team.sync();
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const Mirror& step) {
  const auto a = view(team, step.a);
  for (const Size j : team.columns(0, a.cols)) {
    for (const Size i : team.rows(j, a.rows)) {
      a(j, i) = i == j ? from_real<typename Team::Number>(real_of(a(i, j))) : conjugate(a(i, j));
    }
  }
  team.sync();
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const Fill& step) {
  using Number = typename Team::Number;
  const auto a = view(team, step.a);
  const auto diagonal = constant<Number>(step.diagonal);
  for (const Size j : team.columns(0, a.cols)) {
    for (const Size i : team.rows(0, a.rows)) a(i, j) = constant<Number>(0);
  }
  team.sync();
  for (const Size i : team.each(0, lesser(a.rows, a.cols))) a(i, i) = diagonal;
  team.sync();
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const Copy& step) {
  const auto to = view(team, step.to);
  const auto from = view(team, step.from);
  const typename Team::Real sign(step.sign);
  for (const Size j : team.columns(0, to.cols)) {
    for (const Size i : team.rows(0, to.rows)) {
      const bool is_in = i >= first_row(step.part, j) && i < end_row(step.part, j, to.rows);
      to(i, j) = is_in ? conjugate(from(i, j), from.sign()) * sign : constant<typename Team::Number>(0);
    }
  }
  team.sync();
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const Normalize& step) {
  using Real = typename Team::Real;
  using Number = typename Team::Number;
  const auto a = view(team, step.a);
  const auto is_good = *team.reals(kStatusCell) == Real(0);
  const Real unit = unit_for(choose(is_good, largest_entry(team, a), Real(1)));
  const Real scale = Real(1) / unit;
  for (const Size j : team.columns(0, a.cols)) {
    for (const Size i : team.rows(0, a.rows)) a(i, j) = choose(is_good, a(i, j) * scale, constant<Number>(0));
  }
  if (team.is_first()) view(team, step.unit)(0) = unit;
  team.sync();
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const Rescale& step) {
  const auto values = view(team, step.values);
  for (const Size i : team.each(0, values.rows)) values(i) = values(i) * view(team, step.unit)(0);
  team.sync();
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const ScaleColumns& step) {
  const auto a = view(team, step.a);
  for (const Size j : team.columns(0, a.cols)) {
    const auto by = view(team, step.by)(j);
    for (const Size i : team.rows(0, a.rows)) a(i, j) = a(i, j) * by;
  }
  team.sync();
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const UnitDiagonal& step) {
  using Number = typename Team::Number;
  const auto a = view(team, step.a);
  const auto scales = view(team, step.scales);
  for (const Size i : team.each(0, a.rows)) {
    scales(i) = typename Team::Real(1) / root(real_of(a(i, i)));
    a(i, i) = constant<Number>(1);
  }
  team.sync();
  for (const Size j : team.columns(0, a.cols)) {
    for (const Size i : team.rows(j + 1, a.rows)) {
      a(i, j) = a(i, j) * scales(i) * scales(j);
      a(j, i) = conjugate(a(i, j));
    }
  }
  team.sync();
}

template <class Team>
HAARFLOW_ROUTINE void execute(Team team, const ColumnSquares& step) {
  const auto a = view(team, step.a);
  for (const Size j : team.each(0, a.cols)) {
    typename Team::Real sum(0);
    const Size end = end_row(step.part, j, a.rows);
    for (Size i = first_row(step.part, j); i < end; ++i) sum = add_inner(sum, a(i, j), a(i, j));
    view(team, step.sums)(j) = sum;
  }
  team.sync();
}
