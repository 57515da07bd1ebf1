#include "host/flow/column_map.hpp"
#include "host/core/distributions.hpp"

namespace haarflow {
namespace {

constexpr double kFarthestScore = 1e100;  // So that squares stay finite.

double bent(const ColumnMap& map, double x) {
  const double t = std::clamp((x - map.center) / map.width, -kFarthestScore, kFarthestScore);
  return map.bends ? std::asinh(t) : t;
}

/// Of the piece that ends at this knot. Beyond the knots it is that of the last piece, but never flatter than all.
double slope_before(const ColumnMap& map, Index knot) {
  const Index last = std::ssize(map.ts) - 1;
  const Index end = std::clamp<Index>(knot, 1, last);
  const double slope = (map.ys[end] - map.ys[end - 1]) / (map.ts[end] - map.ts[end - 1]);
  if (knot == end) return slope;
  const double overall = (map.ys[last] - map.ys[0]) / (map.ts[last] - map.ts[0]);
  return is_finite(slope) ? std::max(slope, overall) : overall;
}

/// The mean log-likelihood of the points if bent() makes them normal, but for a constant.
double normality(const ColumnMap& map, std::span<const double> points) {
  const auto count = static_cast<double>(points.size());
  const double origin = bent(map, points[points.size() / 2]);
  double sum = 0, squares = 0, log_slopes = 0;
  for (const double x : points) {
    const double t = bent(map, x) - origin;
    sum += t;
    squares += t * t;
    if (map.bends) log_slopes -= std::log1p(abs2((x - map.center) / map.width)) / 2;
  }
  const double value = log_slopes / count - std::log(map.width) - std::log(squares / count - abs2(sum / count)) / 2;
  return is_finite(value) ? value : -INFINITY;
}

/// Johnson's S_U by a compass search, from a bend in the middle and from one at either end.
ColumnMap best_arcsinh(const ColumnMap& linear, std::span<const double> points) {
  constexpr double kNarrowest = -4, kWidest = 3;  // Logarithms. A narrower bend would settle on equal values.
  const auto map_at = [&](double shift, double log_width) {
    ColumnMap map = linear;
    map.bends = true;
    map.center += linear.width * std::sinh(shift);
    map.width *= std::exp(std::clamp(log_width, kNarrowest, kWidest));
    return map;
  };
  const auto shift_of = [&](double x) { return std::asinh((x - linear.center) / linear.width); };
  std::tuple best = {-std::numeric_limits<double>::infinity(), 0.0, 0.0};
  const auto try_at = [&](double shift, double log_width) {
    const double value = normality(map_at(shift, log_width), points);
    if (value <= std::get<0>(best) + 1e-5) return false;
    best = {value, shift, log_width};
    return true;
  };
  try_at(0, 0);
  try_at(shift_of(points.front()) - 0.2, -2);
  try_at(shift_of(points.back()) + 0.2, -2);
  for (double step = 0.8; step > 0.02;) {
    const auto [value, shift, log_width] = best;
    if (!try_at(shift - step / 2, log_width) && !try_at(shift + step / 2, log_width) &&
        !try_at(shift, log_width - step) && !try_at(shift, log_width + step))
      step /= 2;
  }
  return map_at(std::get<1>(best), std::get<2>(best));
}

/// All of a map but its knots. `points` rise, and are not all equal.
ColumnMap fit_bend(std::span<const double> points, double rows, Warp warp) {
  constexpr std::size_t kMostPoints = 500;
  std::vector<double> few(std::min(points.size(), kMostPoints));
  for (std::size_t i = 0; i < few.size(); ++i) few[i] = points[(2 * i + 1) * points.size() / (2 * few.size())];
  ColumnMap linear;
  linear.center = points[points.size() / 2];
  linear.width = (points[3 * points.size() / 4] - points[points.size() / 4]) / 1.349;
  if (!(linear.width > 0)) linear.width = points.back() - points.front();
  if (warp == Warp::kLinear) return linear;

  ColumnMap best = linear;
  if (points.front() > 0) {
    ColumnMap logarithm;
    logarithm.bends = true;
    logarithm.width = std::max(points.front() / 10, points.back() * 1e-30);
    if (warp == Warp::kLogarithm || normality(logarithm, few) > normality(linear, few)) best = logarithm;
    if (warp == Warp::kLogarithm) return best;
  }
  const ColumnMap arcsinh = best_arcsinh(linear, few);
  return rows * (normality(arcsinh, few) - normality(best, few)) > std::log(rows) ? arcsinh : best;
}

/// Puts knots on the points' normal quantile plot, wherever one gains enough likelihood.
class KnotFinder {
 public:
  KnotFinder(std::span<const double> ts, std::span<const double> ys, double weight)
      : ts_(ts), ys_(ys), weight_(weight) {}

  void split(Index first, Index last, std::set<Index>& knots) const {
    constexpr double kLeastGain = 5;
    const auto fewest = static_cast<Index>(4 / weight_);
    if (last - first < 2 * fewest || ts_[first] == ts_[last]) return;
    const std::vector<double> left = likelihoods(first, last), right = likelihoods(last, first);
    Index best = 0;
    double most = kLeastGain / weight_;
    for (Index k = fewest; k + fewest <= last - first; ++k) {
      const double gain = left[k] + right[last - first - k] - left.back();
      if (is_finite(gain) && gain > most) std::tie(best, most) = std::pair(first + k, gain);
    }
    if (best == 0) return;
    knots.insert(best);
    split(first, best, knots);
    split(best, last, knots);
  }

 private:
  /// Of the points from `from` to each one up to `to`, under the line between those two. The ends count half.
  std::vector<double> likelihoods(Index from, Index to) const {
    std::vector<double> values(std::abs(to - from) + 1);
    double sum = 0, squares = 0;
    for (Index k = 1; k < std::ssize(values); ++k) {
      const Index at = from < to ? from + k : from - k;
      const double s = ts_[at] - ts_[from], y = ys_[from], slope = (ys_[at] - y) / s;
      values[k] = static_cast<double>(k) * (std::log(slope) - y * y / 2) - y * slope * (sum + s / 2) -
                  slope * slope * (squares + s * s / 2) / 2;
      sum += s;
      squares += s * s;
    }
    return values;
  }

  std::span<const double> ts_, ys_;
  double weight_;
};

}  // namespace

ColumnMap::Point ColumnMap::at(double x) const {
  const double t = bent(*this, x);
  const Index knot = std::ranges::upper_bound(ts, t) - ts.begin();
  const Index from = std::max<Index>(knot - 1, 0);
  const double slope = slope_before(*this, knot);
  return {std::clamp(ys[from] + slope * (t - ts[from]), -kFarthestScore, kFarthestScore),
          std::log(slope / width) - (bends ? std::log(std::cosh(t)) : 0)};
}

ColumnMap::Drawn ColumnMap::draw(double x, double share) const {
  constexpr double kNarrow = 1e-6, kTail = 6;
  double low = 0, high = 0;
  for (const double mass : masses)
    x = x == static_cast<float>(mass) ? mass : x;  // It may have been through single precision.
  if (per_unit > 0) {
    low = at(x - 0.5 / per_unit).y;
    high = at(x + 0.5 / per_unit).y;
  } else if (std::ranges::binary_search(masses, x)) {
    const Index knot = std::ranges::lower_bound(ts, bent(*this, x)) - ts.begin();
    low = ys[std::min(knot, std::ssize(ts) - 2)];
    high = at(x).y;
  }
  if (!(high - low > kNarrow)) {
    const Point point = at(x);
    return {point.y, point.log_slope};
  }
  const double log_unit = per_unit > 0 ? std::log(per_unit) : 0;
  if (high - low < 0.1 || low > kTail || high < -kTail)
    return {std::lerp(low, high, share), std::log(high - low) + log_unit};
  // A wide interval is filled as the normal density fills it.
  const double below = normal_cdf(low), above = normal_cdf(-high);
  const double mass = low > 0 ? normal_cdf(-low) - above : normal_cdf(high) - below;
  const double y = normal_quantile(below + share * mass, above + (1 - share) * mass);
  return {y, std::log(mass) - normal_log_pdf(y) + log_unit};
}

double ColumnMap::inverse(double y) const {
  const Index knot = std::ranges::upper_bound(ys, y) - ys.begin();
  const Index from = std::max<Index>(knot - 1, 0);
  const double slope = slope_before(*this, knot);
  const double t = ts[from] + (y - ys[from]) / slope;
  const double x = center + width * (bends ? std::sinh(t) : t);
  if (std::isinf(slope) && !masses.empty())
    return std::ranges::min(masses, {}, [&](double mass) { return std::abs(mass - x); });
  return per_unit > 0 ? std::round(x * per_unit) / per_unit + 0.0 : x;
}

ColumnMap fit_column_map(const ColumnSample& sample, Warp warp) {
  constexpr double kMassShare = 0.02, kSpikeShare = 0.05;
  const std::vector<double>& sorted = sample.sorted;
  const Index count = std::ssize(sorted);
  const double weight = sample.rows / static_cast<double>(count);
  const double step = sample.per_unit > 0 ? 1 / sample.per_unit : 0;
  const auto rows_at = [&](double x) {
    return std::ranges::upper_bound(sorted, x + step / 2) - std::ranges::lower_bound(sorted, x - step / 2);
  };

  // Equal values on a grid are spread over their cell. A spike's ends are knots, and the bend is fitted to the rest.
  std::vector<double> points(count), ranks(count), rest, masses;
  std::set<Index> knots = {0, count - 1};
  for (Index first = 0, ties = 0; first < count; first += ties) {
    const double x = sorted[first];
    ties = std::upper_bound(sorted.begin() + first, sorted.end(), x) - sorted.begin() - first;
    const double share = static_cast<double>(ties) / static_cast<double>(count);
    const bool is_spike =
        sample.may_have_masses && ties > 1 && share * sample.rows >= 5 &&
        (step == 0 ? share >= kMassShare
                   : share >= kSpikeShare && ties >= 3 * std::max(rows_at(x - step), rows_at(x + step)));
    for (Index k = 0; k < ties; ++k) {
      const double place = static_cast<double>(k) + (is_spike && k == 0 ? 0.1 : is_spike && k == ties - 1 ? 0.9 : 0.5);
      points[first + k] = x + step * (place / static_cast<double>(ties) - 0.5);
      ranks[first + k] = (static_cast<double>(first) + place) / static_cast<double>(count);
      if (!is_spike) rest.push_back(points[first + k]);
    }
    if (is_spike) knots.insert({first, first + ties - 1});
    if (is_spike && step == 0) masses.push_back(x);
  }
  if (points.front() == points.back()) {  // The column varies only in rows that are held out.
    return {false, points[0], std::max(std::abs(points[0]), 1.0), sample.per_unit, {0, 1}, {0, 1}, {}};
  }
  if (std::ssize(rest) < count || sample.has_edges) warp = Warp::kKnots;
  const bool has_rest = rest.size() > 4 && rest.front() < rest.back();
  ColumnMap map =
      fit_bend(has_rest ? rest : points, weight * static_cast<double>(rest.size()), has_rest ? warp : Warp::kLinear);
  map.per_unit = sample.per_unit;
  map.masses = std::move(masses);

  for (double& x : points) x = bent(map, x);
  for (double& rank : ranks) rank = normal_quantile(rank, 1 - rank);
  if (warp == Warp::kKnots) {
    const std::vector<Index> fixed(knots.begin(), knots.end());
    for (std::size_t k = 1; k < fixed.size(); ++k)
      KnotFinder(points, ranks, weight).split(fixed[k - 1], fixed[k], knots);
  } else if (points[count / 4] < points[3 * count / 4]) {
    knots = {count / 4, 3 * count / 4};
  }
  for (const Index knot : knots) {
    // Equal values that are no point mass must not get its two knots.
    if (!map.ts.empty() && points[knot] == map.ts.back() && !std::ranges::binary_search(map.masses, sorted[knot]))
      continue;
    map.ts.push_back(points[knot]);
    map.ys.push_back(ranks[knot]);
  }
  const double spill = normal_cdf(map.at(sample.low - step / 2).y) + normal_cdf(-map.at(sample.high + step / 2).y);
  return warp != Warp::kKnots && spill > kMassShare ? fit_column_map(sample, Warp::kKnots) : map;
}

void match_shares(ColumnMap& map, const ColumnSample& sample, const std::function<double(double)>& cdf) {
  constexpr double kMostCells = 20, kRowsPerCell = 20;
  constexpr double kSpare = 0.2;  // The rows that each cell gains, and that lie beyond either end.
  const std::vector<double>& sorted = sample.sorted;
  const double cells = std::round((sorted.back() - sorted.front()) * map.per_unit) + 1;
  if (cells < 2 || cells > std::min(kMostCells, sample.rows / kRowsPerCell) ||
      std::abs(sorted.back()) * map.per_unit > 1e9)
    return;
  std::vector<double> ts, ys;
  for (Index cell = 0; cell <= static_cast<Index>(cells); ++cell) {
    const double edge = sorted.front() + (static_cast<double>(cell) - 0.5) / map.per_unit;
    const double below = static_cast<double>(std::ranges::lower_bound(sorted, edge) - sorted.begin()) /
                         static_cast<double>(sorted.size());
    const double share =
        (below * sample.rows + kSpare * static_cast<double>(cell + 1)) / (sample.rows + kSpare * (cells + 2));
    double low = -20, high = 20;
    for (int round = 0; round < 60; ++round)
      (cdf(std::sinh(std::midpoint(low, high))) < share ? low : high) = std::midpoint(low, high);
    ts.push_back(bent(map, edge));
    ys.push_back(std::sinh(low));
  }
  map.ts = std::move(ts);
  map.ys = std::move(ys);
}

}  // namespace haarflow
