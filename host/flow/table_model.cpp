#include "host/flow/table_model.hpp"
#include "host/core/distributions.hpp"
#include "kernels/common/flow/batches.hpp"

namespace haarflow {
namespace {

constexpr Index kMostContextLevels = 64;

/// Of the column that `cells` starts with; -1 if it has no such level.
double level_of(const TableColumn& column, std::span<const double> cells) {
  double value = cells[0];
  if (column.dummies > 0) {
    cells = cells.first(column.dummies);
    const auto one = std::ranges::find(cells, 1.0);
    if (std::ranges::count(cells, 0.0) + (one == cells.end() ? 0 : 1) < column.dummies) return -1;
    value = static_cast<double>(one - cells.begin());
  }
  const double slack = column.is_whole ? 0 : 0x1p-23 * std::abs(value);  // It may have been through single precision.
  auto found = std::ranges::lower_bound(column.levels, value);
  if (found == column.levels.end() || *found != value) found = std::ranges::lower_bound(column.levels, value - slack);
  return found != column.levels.end() && *found <= value + slack ? static_cast<double>(found - column.levels.begin())
                                                                 : -1;
}

double by_formula(const TableColumn& column, std::span<const double> row) {
  double value = column.formula[0];
  for (std::size_t j = 1; j < column.formula.size(); ++j)
    value += column.formula[j] == 0 ? 0 : column.formula[j] * row[j - 1];
  return value;
}

}  // namespace

double Ellipsoid::squared_distance(std::span<const double> row) const {
  double squares = 0;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    double z = 0;
    for (std::size_t j = 0; j <= i; ++j) z += whitener[i * columns.size() + j] * (row[columns[j]] - mean[j]);
    squares += z * z;
  }
  return squares;
}

std::pair<double, double> random_pair(const Jitter& jitter, Index use, Index variable, Index attempt) {
  const Words words = philox(counter_of(jitter.purpose, {attempt, use, 1}, variable), jitter.seed);
  return {(words.x + 0.5) * 0x1p-32, normal_pair(words.z, words.w).first};
}

std::vector<Index> rows_by_weight(std::span<const double> weights, Index count) {
  const double unit = std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(count);
  std::vector<Index> rows;
  double reached = weights[0];
  for (Index row = 0; std::ssize(rows) < count; rows.push_back(row)) {
    while (reached < (static_cast<double>(rows.size()) + 0.5) * unit && row + 1 < std::ssize(weights))
      reached += weights[++row];
  }
  return rows;
}

std::vector<Index> TableModel::chosen(bool given) const {
  std::vector<Index> found = indices_below(std::ssize(columns));
  std::erase_if(found, [&](Index j) { return columns[j].is_given != given; });
  return found;
}

void TableModel::arrange() {
  order.clear();
  variables = {};
  context = 0;
  for (const bool given : {true, false}) {
    for (const Index j : chosen(given)) {
      if (!columns[j].is_free()) continue;
      order.push_back(j);
      variables.levels.push_back(std::ssize(columns[j].levels));
      if (given) context += std::clamp<Index>(variables.levels.back(), 1, kMostContextLevels);
    }
    if (given) variables.given = variables.count();
  }
  if (dim() == 1) context = std::max<Index>(context, 1);  // A block needs something passive.
}

bool TableModel::is_discrete() const {
  return std::ranges::any_of(columns, [](const TableColumn& column) {
    return !column.is_given && (!column.levels.empty() || column.map.is_discrete());
  });
}

double TableModel::to_variables(std::span<const double> row, std::span<const double> shares,
                                std::span<double> values) const {
  double log_factor = 0;
  for (Index v = 0; v < std::ssize(values); ++v) {
    const TableColumn& column = columns[order[v]];
    if (variables.levels[v] > 0) {
      values[v] = level_of(column, row.subspan(order[v]));
      continue;
    }
    const ColumnMap::Drawn drawn =
        column.map.draw(column.wrapped(row[order[v]], column.cut), shares.empty() ? 0.5 : shares[v]);
    values[v] = drawn.y;
    log_factor += v < variables.given ? 0 : drawn.log_factor;
  }
  return log_factor;
}

void TableModel::to_context(std::span<const double> row, std::span<float> features) const {
  std::vector<double> values(variables.given);
  to_variables(row, {}, values);
  std::ranges::fill(features.first(context), 0);
  for (Index v = 0, at = 0; v < variables.given;
       at += std::clamp<Index>(variables.levels[v++], 1, kMostContextLevels)) {
    if (variables.levels[v] == 0)
      features[at] = static_cast<float>(std::clamp(3 * std::asinh(values[v] / 3), -8.0, 8.0));
    if (variables.levels[v] > 0 && values[v] >= 0)
      features[at + static_cast<Index>(values[v]) % kMostContextLevels] = 2;
  }
}

void TableModel::derive(std::span<double> row) const {
  for (std::size_t j = 0; j < columns.size(); ++j) {
    const TableColumn& column = columns[j];
    if (column.formula.empty() || column.is_given) continue;
    const double value = by_formula(column, row);
    const double whole = column.is_whole ? std::round(value) + 0.0 : 0;
    row[j] = std::abs(value - whole) <= column.tolerance ? whole : value;
  }
}

void TableModel::from_latents(MixtureMap& map, std::span<const float> latents, std::span<double> row) const {
  std::vector<double> values(variables.count());
  to_variables(row, {}, std::span(values).first(variables.given));
  map.inverse(std::vector<double>(latents.begin(), latents.end()), values);
  for (Index v = variables.given; v < variables.count(); ++v) {
    const TableColumn& column = columns[order[v]];
    row[order[v]] = variables.levels[v] > 0 ? column.levels[static_cast<Index>(values[v])]
                                            : column.wrapped(column.map.inverse(values[v]), column.least);
    const double chosen = row[order[v]];
    for (Index k = 0; k < column.dummies; ++k) row[order[v] + k] = chosen == static_cast<double>(k) ? 1 : 0;
  }
  derive(row);
}

std::vector<Index> TableModel::broken_columns(std::span<const double> row) const {
  std::vector<Index> broken;
  for (Index j = 0; j < std::ssize(columns); ++j) {
    const TableColumn& column = columns[j];
    if ((column.is_whole && row[j] != std::round(row[j])) || (column.is_never_negative && row[j] < 0) ||
        (!column.levels.empty() && level_of(column, row.subspan(j)) < 0) ||
        (!column.formula.empty() && !(std::abs(row[j] - by_formula(column, row)) <= column.tolerance))) {
      broken.push_back(j);
    }
  }
  return broken;
}

bool TableModel::is_within_bounds(std::span<const double> row) const {
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (row[j] < columns[j].low || row[j] > columns[j].high) return false;
  }
  return true;
}

void TableModel::snap(std::span<double> row) const {
  for (std::size_t j = 0; j < columns.size(); ++j) {
    const TableColumn& column = columns[j];
    const double bound = std::clamp(row[j], column.least, column.most);
    if (bound == row[j]) continue;
    const bool is_edge = bound == 0 || bound == column.low || bound == column.high;
    if (!column.is_given && is_edge && column.map.is_discrete() && column.map.has_seen(bound)) row[j] = bound;
  }
  derive(row);
}

bool TableModel::is_valid_sample(std::span<const double> row) const {
  for (std::size_t j = 0; j < columns.size(); ++j) {
    const TableColumn& column = columns[j];
    if (!column.is_given &&
        (!(row[j] >= column.least && row[j] <= column.most) || (column.is_whole && row[j] != std::round(row[j]))))
      return false;
  }
  return fence.squared_distance(row) <= 1;
}

void TableModel::clamp(std::span<double> row) const {
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (!columns[j].is_given) row[j] = std::clamp(row[j], columns[j].least, columns[j].most);
  }
  derive(row);
}

EncodedRows encode(const TableModel& model, const Dataset& table, std::span<const Index> rows, Index fixed,
                   Index random, const Jitter& jitter, ThreadPool& pool, const std::function<void()>& between_blocks) {
  constexpr Index kTaskRows = 16, kBlockTasks = 64;
  const Index count = model.variables.count(), given = model.variables.given, width = model.context + model.dim();
  const Index uses = fixed + random;
  check_fits_in_memory(static_cast<double>(std::ssize(rows) * uses) * static_cast<double>(8 * width + 16),
                       fmt::format("{}: its rows as the network takes them", table.parts().name),
                       "use fewer with ⟨limit⟩");
  std::vector<double> points(fixed * count);  // A Latin hypercube.
  for (Index at = 0; at < fixed * count; ++at) {
    points[at] = (static_cast<double>(shuffled(0, Purpose::kEvaluationNoise, at % count, fixed, at / count)) + 0.5) /
                 static_cast<double>(fixed);
  }
  EncodedRows encoded = {std::vector<float>(rows.size() * uses * width), std::vector<double>(rows.size() * uses)};
  const auto encode_task = [&](Index task) {
    MixtureMap map(model.variables, model.mixture);
    std::vector<double> row(table.dim()), shares(count), values(count), latents(model.dim());
    for (Index i = task * kTaskRows; i < std::min((task + 1) * kTaskRows, std::ssize(rows)); ++i) {
      table.parts().copy_rows(rows[i], row);
      const double penalty = model.is_within_bounds(row)
                                 ? model.surprise * static_cast<double>(model.broken_columns(row).size())
                                 : INFINITY;
      for (Index v = 0; jitter.noise > 0 && v < count; ++v) {
        if (model.variables.levels[v] == 0) row[model.order[v]] += jitter.noise * random_pair(jitter, i, v).second;
      }
      for (Index use = 0, at = i * uses; use < uses; ++use, ++at) {
        for (Index v = 0; v < count; ++v)
          shares[v] = v < given ? 0.5 : use < fixed ? points[use * count + v] : random_pair(jitter, at, v).first;
        double log_factor = model.to_variables(row, shares, values) - penalty;
        log_factor += map.forward(values, shares, latents);
        const std::span features = std::span(encoded.features).subspan(at * width, width);
        model.to_context(row, features);
        for (Index j = 0; j < model.dim(); ++j) {
          log_factor += abs2(static_cast<double>(features[model.context + j] = static_cast<float>(latents[j]))) / 2;
        }
        encoded.log_factors[at] = log_factor;
      }
    }
  };
  const Index tasks = ceil_div(std::ssize(rows), kTaskRows);
  for (Index first = 0; first < tasks; first += kBlockTasks * pool.size()) {
    between_blocks();
    pool.parallel_for(std::min(kBlockTasks * pool.size(), tasks - first),
                      [&](Index task, int) { encode_task(first + task); });
  }
  return encoded;
}

}  // namespace haarflow
