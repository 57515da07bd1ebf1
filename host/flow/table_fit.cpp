// Fitting the columns' maps and the mixture.
#include "host/flow/model.hpp"
#include "kernels/common/flow/batches.hpp"

namespace haarflow {
namespace {

constexpr Index kMostFittedRows = 50'000;
constexpr Index kMostRowsToChoose = 6000;  // Between the warps.

/// Up to kMostFittedRows of the training rows that have a weight, in random order, with their noise.
class FittedRows {
 public:
  FittedRows(const Dataset& training, std::span<const double> weights, const TableModel& model, const Jitter& jitter)
      : width_(training.dim()), jitter_(jitter) {
    for (Index i = 0; i < training.count() && std::ssize(weights_) < kMostFittedRows; ++i) {
      const Index row = shuffled(jitter.seed, Purpose::kMixtureRows, 0, training.count(), i);
      if (weights[row] == 0) continue;
      weights_.push_back(weights[row]);
      values_.resize(values_.size() + width_);
      const std::span<double> values = std::span(values_).last(width_);
      training.parts().copy_rows(row, values);
      for (Index v = 0; v < model.variables.count(); ++v) {
        if (model.variables.levels[v] == 0) values[model.order[v]] += jitter.noise * random_pair(jitter, row, v).second;
      }
    }
    groups_ = groups_of(model);
  }

  Index count() const { return std::ssize(weights_); }
  /// Kish's count of the independent rows that the first are worth.
  double worth(Index rows) const {
    std::vector<double> sums(rows);
    for (Index i = 0; i < rows; ++i) sums[groups_[i]] += weights_[i];
    return abs2(std::accumulate(sums.begin(), sums.end(), 0.0)) / sum_of_squares(sums);
  }

  ColumnSample sample_of(Index j, const TableColumn& column, const ColumnPlan::Entry& entry, double rows) const {
    const auto value = [&](Index i) { return column.wrapped(values_[i * width_ + j], column.cut); };
    std::vector<Index> order = indices_below(count());
    std::ranges::sort(order, {}, [&](Index i) { return std::pair(value(i), i); });
    std::vector<double> weights(count());
    for (Index i = 0; i < count(); ++i) weights[i] = weights_[order[i]];
    ColumnSample sample = {{}, rows, column.map.per_unit, entry.kind != ColumnPlan::Kind::kReal && jitter_.noise == 0};
    for (const Index i : rows_by_weight(weights, count())) sample.sorted.push_back(value(order[i]));
    sample.has_edges = column.period > 0;
    sample.low = column.is_never_negative ? 0 : column.low;
    sample.high = column.high;
    return sample;
  }

  MixtureData variables_of(const TableModel& model, Index most) const {
    const Index rows = std::min(most, count()), variables = model.variables.count();
    MixtureData data = {
        model.variables, std::vector<double>(rows * variables), {weights_.begin(), weights_.begin() + rows}};
    const double unit = worth(rows) / std::accumulate(data.weights.begin(), data.weights.end(), 0.0);
    std::vector<double> shares(variables);
    for (Index i = 0; i < rows; ++i) {
      for (Index v = 0; v < variables; ++v) shares[v] = random_pair(jitter_, i, v, 1).first;
      data.weights[i] *= unit;
      data.log_factors.push_back(model.to_variables(std::span(values_).subspan(i * width_, width_), shares,
                                                    std::span(data.values).subspan(i * variables, variables)));
    }
    data.groups.assign(groups_.begin(), groups_.begin() + rows);
    return data;
  }

 private:
  /// A few equal rows of real numbers are copies, which would flatter a mixture that has seen one. Many are a point
  /// mass.
  std::vector<Index> groups_of(const TableModel& model) const {
    const Index rows = count();
    constexpr Index kMostCopies = 10;
    const auto is_real = [](const TableColumn& column) {
      return column.is_free() && column.levels.empty() && !column.is_whole;
    };
    if (std::ranges::none_of(model.columns, is_real)) return indices_below(rows);
    const auto row = [&](Index i) {
      return std::vector(values_.begin() + i * width_, values_.begin() + (i + 1) * width_);
    };
    std::map<std::vector<double>, std::pair<Index, Index>> seen;  // The count, and the group from 1.
    for (Index i = 0; i < rows; ++i) ++seen[row(i)].first;
    std::vector<Index> groups(rows);
    for (Index i = 0, next = 0; i < rows; ++i) {
      auto& [copies, group] = seen[row(i)];
      if (group == 0 || copies > kMostCopies) group = ++next;
      groups[i] = group - 1;
    }
    return groups;
  }

  Index width_;
  Jitter jitter_;
  std::vector<double> values_, weights_;
  std::vector<Index> groups_;
};

/// Sets the scale of the loss, and the fence that keeps samples near the rows also where columns are nearly dependent.
void measure(TableModel& model, const Dataset& all, double noise, ThreadPool& pool) {
  constexpr double kFence = 4;  // Times the distance of the farthest row.
  std::vector<Index> numbers = model.order;
  std::erase_if(numbers, [&](Index j) { return model.columns[j].is_given || !model.columns[j].levels.empty(); });
  for (const Index j : numbers)
    model.log_scale -= std::log(std::hypot(spread_of(select_columns(all, {&j, 1}), pool, {}).deviations[0], noise));
  if (model.variables.given > 0 || noise > 0) return;
  model.fence = Ellipsoid::of(all, numbers, pool);
  double farthest = 0;
  std::vector<double> row(all.dim());
  for (Index i = 0; i < std::min(all.count(), kMostFittedRows); ++i) {
    all.parts().copy_rows(i * all.count() / std::min(all.count(), kMostFittedRows), row);
    farthest = std::max(farthest, model.fence.squared_distance(row));
  }
  for (double& entry : model.fence.whitener) entry /= kFence * std::sqrt(farthest);
}

}  // namespace

TableModel fit_table_model(const Dataset& all, const Dataset& training, std::span<const double> weights,
                           const ColumnPlan& plan, const Jitter& jitter, ThreadPool& pool, const Monitor& monitor) {
  constexpr double kKnotCost = 3;  // The nats by which one flatters the rows that placed it.
  constexpr Index kMostColumnsToChoose = 256;
  TableModel model;
  model.columns = find_rules(all, plan, jitter.noise, pool, monitor);
  model.arrange();
  model.surprise = std::log(static_cast<double>(all.count() + 2));  // Laplace's rule of succession.
  measure(model, all, jitter.noise, pool);

  const FittedRows rows(training, weights, model, jitter);
  const double worth = rows.worth(rows.count());
  if (plan.weights && worth < 30)
    warn(monitor, "{}: its ⟨weights⟩ leave rows that are worth only {:.2g} of equal weight, so the fit is coarse",
         all.parts().name, worth);
  Index steps = 0;
  const auto between_steps = [&] { report(monitor, {"steps of the mixture", steps++, 0}); };
  std::vector<ColumnSample> samples(all.dim());
  const auto for_each_number = [&](const auto& visit) {
    pool.parallel_for(model.variables.count(), [&](Index v, int) {
      if (model.variables.levels[v] == 0) visit(model.order[v]);
    });
  };
  for_each_number([&](Index j) { samples[j] = rows.sample_of(j, model.columns[j], plan.entries[j], worth); });

  // Columns that are tied by a sum want no warp, and those tied by a product the logarithm. So the mixture judges.
  TableModel best;
  std::vector<std::vector<TableColumn>> tried;
  double best_score = -INFINITY;
  for (const Warp warp : {Warp::kArcsinh, Warp::kKnots, Warp::kLogarithm, Warp::kLinear}) {
    for_each_number([&](Index j) { model.columns[j].map = fit_column_map(samples[j], warp); });
    const auto is_same = [&](const auto& columns) {
      return std::ranges::equal(columns, model.columns, {}, &TableColumn::map, &TableColumn::map);
    };
    if (std::ranges::any_of(tried, is_same)) continue;
    tried.push_back(model.columns);
    FittedMixture fitted = fit_mixture(rows.variables_of(model, kMostRowsToChoose), pool, between_steps);
    for (const TableColumn& column : model.columns) {
      if (column.is_given || column.map.ts.empty()) continue;
      fitted.score -=
          kKnotCost *
          (static_cast<double>(column.map.ts.size() - 2) + (column.map.bends && column.map.center != 0 ? 1 : 0)) /
          worth;
    }
    if (best.mixture.empty() || fitted.score > best_score) {
      best = model;
      best.mixture = std::move(fitted.mixture);
      best_score = fitted.score;
    }
    if (model.variables.numbers() > kMostColumnsToChoose) break;
  }
  if (rows.count() > kMostRowsToChoose)
    best.mixture = fit_mixture(rows.variables_of(best, kMostFittedRows), pool, between_steps).mixture;
  for (Index v = 0; v < best.variables.count() && best.variables.given == 0; ++v) {
    if (best.variables.levels[v] > 0) continue;
    const Index number = best.variables.numbers(v), numbers = best.variables.numbers();
    match_shares(best.columns[best.order[v]].map, samples[best.order[v]], [&](double y) {
      double below = 0;
      for (const Component& one : best.mixture) {
        const double t = (y - one.mean[number]) /
                         std::sqrt(sum_of_squares(std::span(one.factor).subspan(number * numbers, number + 1)));
        const double tail = student_at(t, one.degrees).tail;
        below += one.weight * (t < 0 ? tail : 1 - tail);
      }
      return below;
    });
  }
  return best;
}

}  // namespace haarflow
