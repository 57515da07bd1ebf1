// What a table's options declare of its columns, and what its rows show.
#include "host/flow/model.hpp"

namespace haarflow {
namespace {

/// How many times as far out as the farthest row a sample may lie.
constexpr double kReach = 4;

std::vector<double> column_of(const Dataset& table, Index column) {
  const auto& all = std::get<std::vector<double>>(table.parts().values);
  std::vector<double> values(table.count());
  for (Index row = 0; row < table.count(); ++row) values[row] = all[row * table.dim() + column];
  return values;
}

std::vector<double> sorted_column(const Dataset& table, Index column) {
  std::vector<double> values = column_of(table, column);
  std::ranges::sort(values);
  return values;
}

std::string described(const Dataset& table, Index column) {
  return describe_column(table.parts().columns.places[column], table.parts().columns.names);
}

Index held_column(const Dataset& table, std::string_view word, std::string_view option) {
  const Columns& columns = table.parts().columns;
  const Index place =
      find_column(trim(word), columns.width, columns.names, fmt::format("{}: {}", table.parts().name, option), {});
  const auto found = std::ranges::find(columns.places, place);
  if (found != columns.places.end()) return found - columns.places.begin();
  reject("{}: {} names {}, which is left out; list it in ⟨columns⟩, and not in ⟨drop⟩", table.parts().name, option,
         describe_column(place, columns.names));
}

/// Calls visit(column, text), which returns whether the text is of the form, for each COLUMN=TEXT.
template <class Visit>
void for_each_pair(const Dataset& table, const std::vector<std::string>& pairs, std::string_view option,
                   std::string_view form, const Visit& visit) {
  for (const std::string_view pair : pairs) {
    const std::size_t sign = pair.rfind('=');
    const Index column = sign == std::string_view::npos ? -1 : held_column(table, pair.substr(0, sign), option);
    if (column < 0 || !visit(column, trim(pair.substr(sign + 1))))
      reject("{} has {}, but takes COLUMN={}", option, quote(pair), form);
    if (table.parts().columns.is_text(table.parts().columns.places[column]) && !pair.ends_with("category")) {
      reject("{}: {} has {}, but that column holds text", table.parts().name, option, quote(pair));
    }
  }
}

/// The least power of ten that makes all values whole, if they are whole or often equal; else 0.
double grid_of(std::span<const double> distinct, Index rows) {
  for (const double per_unit : {1.0, 10.0, 100.0, 1e3, 1e4}) {
    const auto fits = [&](double x) {
      return std::abs(x * per_unit) < 0x1p50 && x == std::round(x * per_unit) / per_unit;
    };
    if (std::ranges::all_of(distinct, fits))
      return per_unit == 1 || 5 * std::ssize(distinct) <= 4 * rows ? per_unit : 0;
  }
  return 0;
}

/// Cuts the circle where the widest arc of a fiftieth of the values has its middle.
void place_period(TableColumn& column, std::vector<double> values) {
  column.least = values.front() < 0                                                        ? -column.period / 2
                 : values.front() > 0 && values.back() == column.period && column.is_whole ? 1
                                                                                           : 0;
  const bool fits = values.front() >= column.least && values.back() <= column.least + column.period;
  if (!fits && values.back() - values.front() < column.period) column.least = values.front();
  column.most = column.least + column.period;
  for (double& x : values) x = column.wrapped(x, 0);
  std::ranges::sort(values);
  const std::size_t count = values.size(), span = std::max<std::size_t>(count / 50, 1);
  const auto at = [&](std::size_t i) { return values[i % count] + (i >= count ? column.period : 0); };
  std::size_t widest = 0;
  for (std::size_t i = 0; i < count; ++i) widest = at(i + span) - at(i) > at(widest + span) - at(widest) ? i : widest;
  column.cut = std::midpoint(at(widest), at(widest + span));
  if (const double per_unit = column.map.per_unit; per_unit > 0)
    column.cut = (std::floor(column.cut * per_unit) + 0.5) / per_unit;
}

TableColumn rules_of(const Dataset& table, Index j, const ColumnPlan::Entry& entry, double noise) {
  using enum ColumnPlan::Kind;
  const std::vector<double> sorted = sorted_column(table, j);
  std::vector<double> distinct;
  std::ranges::unique_copy(sorted, std::back_inserter(distinct));
  const auto refuse = [&](const std::string& fault) {
    reject("{}: {} {}", table.parts().name, described(table, j), fault);
  };
  const double range = sorted.back() - sorted.front();
  if (range > 1e290 || (range > 0 && range < 1e-290))
    refuse(fmt::format("varies by {:.3g}, too near the limits of a double; change its unit", range));

  TableColumn column;
  column.is_given = entry.is_given;
  const bool has_labels = table.parts().columns.levels.contains(table.parts().columns.places[j]);
  const bool is_exact = noise == 0 && entry.kind != kReal;
  const double grid = is_exact || entry.kind == kWhole ? grid_of(distinct, table.count()) : 0;
  if (entry.kind == kWhole && grid != 1) refuse("has fractions, but ⟨kinds⟩ calls it whole");
  column.is_whole = grid == 1 && noise == 0;
  column.is_never_negative = sorted.front() >= 0 && noise == 0 && !entry.bounds && entry.period == 0;
  const double middle = sorted[sorted.size() / 2];
  const double reach = kReach * (std::max(middle - sorted.front(), sorted.back() - middle) + 3 * noise);
  std::tie(column.low, column.high) = entry.bounds.value_or(std::pair(column.low, column.high));
  if (sorted.front() < column.low || sorted.back() > column.high) {
    refuse(fmt::format("runs from {} to {}, beyond its ⟨bounds⟩", sorted.front(), sorted.back()));
  }
  column.least = std::max(middle - reach, column.is_never_negative ? 0 : column.low);
  column.most = std::min(middle + reach, column.high);
  if (grid > 0 && noise == 0) {
    column.least = std::min(std::ceil(column.least * grid) / grid, sorted.front());
    column.most = std::max(std::floor(column.most * grid) / grid, sorted.back());
  }

  const bool is_inferred = entry.kind == kInferred && entry.period == 0;
  if (distinct.size() == 1 && (noise == 0 || has_labels)) {
    column.formula = {middle};
    column.tolerance = column.is_whole ? 0 : 0x1p-23 * std::abs(middle);
  } else if (entry.kind == kCategory || (is_inferred && (has_labels || (is_exact && distinct.size() == 2)))) {
    if (std::ssize(distinct) > kMaxDim)
      refuse(fmt::format("has {} levels, more than {}; leave it out with ⟨drop⟩", distinct.size(), kMaxDim));
    column.levels = std::move(distinct);
  } else {
    column.map.per_unit = noise == 0 ? grid : 0;
    column.period = entry.period;
    if (column.period > 0) place_period(column, sorted);
  }
  return column;
}

/// Joins each run of columns of 0 and 1 that exclude each other, if that is no chance.
void find_dummies(const Dataset& table, std::vector<TableColumn>& columns) {
  constexpr double kFewestExpected = 5;  // Rows with two of them, if they were independent.
  const Columns& named = table.parts().columns;
  for (Index first = 0, end = 0; first < table.dim(); first = std::max(end, first + 1)) {
    std::vector<char> is_taken(table.count());
    double taken = 0, expected = 0;
    for (end = first; end < table.dim() && columns[end].levels == std::vector{0.0, 1.0} &&
                      columns[end].is_given == columns[first].is_given && !named.is_text(named.places[end]);
         ++end) {
      const std::vector<double> values = column_of(table, end);
      if (std::inner_product(values.begin(), values.end(), is_taken.begin(), 0.0) > 0) break;
      const double ones = std::accumulate(values.begin(), values.end(), 0.0);
      expected += taken * ones / static_cast<double>(table.count());
      taken += ones;
      for (Index row = 0; row < table.count(); ++row)
        is_taken[row] = static_cast<char>(is_taken[row] != 0 || values[row] == 1);
    }
    if (expected < kFewestExpected) continue;
    for (Index j = first; j < end; ++j) {
      columns[j].levels.clear();
      columns[j].dummies = j == first ? end - first : -1;
    }
    for (const Index level : indices_below(end - first + (taken < static_cast<double>(table.count()) ? 1 : 0)))
      columns[first].levels.push_back(static_cast<double>(level));
  }
}

/// The later a column stands in this order, the sooner it gets a formula: what is derived has no mass or grid of its
/// own.
auto rank_of(const Dataset& table, Index j, const TableColumn& column) {
  const std::vector<double> sorted = sorted_column(table, j);
  const std::size_t fifth = sorted.size() / 5;
  const bool has_mass = !std::ranges::equal(std::span(sorted).subspan(fifth),
                                            std::span(sorted).first(sorted.size() - fifth), std::not_equal_to());
  return std::tuple(!column.is_given, column.dummies == 0, !has_mass, !column.is_whole, sorted.back() - sorted.front());
}

/// Gives a formula to each column that others fix.
void find_formulas(const Dataset& table, std::vector<TableColumn>& columns, ThreadPool& pool) {
  std::vector<Index> numbers = indices_below(table.dim());
  std::erase_if(numbers, [&](Index j) {
    return !columns[j].formula.empty() || columns[j].period > 0 ||
           table.parts().columns.is_text(table.parts().columns.places[j]);
  });
  if (numbers.size() < 2) return;
  std::map<Index, decltype(rank_of(table, 0, columns[0]))> ranks;
  for (const Index j : numbers) ranks[j] = rank_of(table, j, columns[j]);
  std::ranges::sort(numbers, {}, [&](Index j) { return std::pair(ranks[j], j); });
  const Spread spread = spread_of(select_columns(table, numbers), pool, {});
  std::vector<Index> kept = independent_columns(spread.correlation, std::ssize(numbers));
  if (kept.size() == numbers.size()) return;
  for (Index& j : kept) j = numbers[j];
  const Ellipsoid others = Ellipsoid::of(table, kept, pool);
  const Index count = std::ssize(others.columns);
  const auto place = [&](Index j) { return std::ranges::find(numbers, j) - numbers.begin(); };
  for (const Index j : numbers) {
    if (count == 0 || columns[j].dummies != 0 || std::ranges::count(kept, j) > 0) continue;
    std::vector<double> formula(table.dim() + 1), row(table.dim());
    for (Index i = 0; i < count; ++i) {  // The factors are Wᵀ W times the covariances with the column.
      double whitened = 0;
      for (Index k = 0; k <= i; ++k) {
        const auto [a, b] = std::ranges::minmax({place(j), place(kept[k])});
        whitened += others.whitener[i * count + k] * spread.deviations[place(kept[k])] *
                    spread.correlation[b * std::ssize(numbers) + a];
      }
      for (Index k = 0; k <= i; ++k)
        formula[kept[k] + 1] += others.whitener[i * count + k] * whitened * spread.deviations[place(j)];
    }
    formula[0] = spread.mean[place(j)];
    for (Index k = 0; k < count; ++k) {
      double& factor = formula[kept[k] + 1];
      if (std::abs(factor) * spread.deviations[place(kept[k])] < 1e-9 * spread.deviations[place(j)]) factor = 0;
      formula[0] -= factor * others.mean[k];
    }
    double worst = 0;
    for (Index i = 0; i < table.count(); ++i) {
      table.parts().copy_rows(i, row);
      worst = std::max(worst,
                       std::abs(std::inner_product(row.begin(), row.end(), formula.begin() + 1, formula[0]) - row[j]));
    }
    // One far row can make any two columns seem dependent.
    const std::vector<double> sorted = sorted_column(table, j);
    const double bulk = sorted[3 * sorted.size() / 4] - sorted[sorted.size() / 4];
    const bool needs_modelled = columns[j].is_given && std::ranges::any_of(kept, [&](Index k) {
                                  return !columns[k].is_given && formula[k + 1] != 0;
                                });
    const auto is_fraction = [](double factor) { return std::abs(factor - std::round(factor)) > 1e-6; };
    if ((bulk > 0 && worst > 1e-3 * bulk) || needs_modelled ||
        (columns[j].is_whole && std::any_of(formula.begin() + 1, formula.end(), is_fraction)))
      continue;
    if (!columns[j].levels.empty())
      std::tie(columns[j].least, columns[j].most) = std::pair(sorted.front(), sorted.back());
    columns[j].levels.clear();
    columns[j].map = {};
    columns[j].formula = std::move(formula);
    columns[j].tolerance = 4 * worst + 1e-7 * spread.deviations[place(j)] + 1e-13 * std::abs(spread.mean[place(j)]);
  }
}

}  // namespace

Ellipsoid Ellipsoid::of(const Dataset& table, std::vector<Index> columns, ThreadPool& pool) {
  if (columns.empty()) return {};
  const Index dim = std::ssize(columns);
  Spread spread = spread_of(select_columns(table, columns), pool, {});
  const auto factor = blas::dense(spread.correlation.data(), dim, dim);
  if (std::ranges::min(spread.deviations) == 0) return {};
  if (blas::cholesky(factor) != 0 || !blas::invert_triangle(factor)) return {};
  for (Index at = 0; at < dim * dim; ++at)
    spread.correlation[at] = at % dim > at / dim ? 0 : spread.correlation[at] / spread.deviations[at % dim];
  return {std::move(columns), std::move(spread.mean), std::move(spread.correlation)};
}

ColumnPlan::ColumnPlan(const Dataset& table, const TrainOptions& options)
    : columns(table.parts().columns), entries(table.dim()) {
  for (const std::string& word : options.given) entries[held_column(table, word, "⟨given⟩")].is_given = true;
  for_each_pair(table, options.kinds, "⟨kinds⟩", "real, whole or category", [&](Index j, std::string_view text) {
    entries[j].kind = text == "real" ? Kind::kReal : text == "whole" ? Kind::kWhole : Kind::kCategory;
    return entries[j].kind != Kind::kCategory || text == "category";
  });
  for_each_pair(table, options.bounds, "⟨bounds⟩", "LOW:HIGH, of which either may be empty",
                [&](Index j, std::string_view text) {
                  const std::size_t colon = text.find(':');
                  const auto end = [](std::string_view word, double open) {
                    return trim(word).empty() ? open : parse_number(trim(word), '.').value_or(kNaN);
                  };
                  if (colon != std::string_view::npos)
                    entries[j].bounds = {end(text.substr(0, colon), -INFINITY), end(text.substr(colon + 1), INFINITY)};
                  return entries[j].bounds && entries[j].bounds->first < entries[j].bounds->second;
                });
  for_each_pair(table, options.period, "⟨period⟩", "PERIOD, which is positive, for a column without ⟨bounds⟩",
                [&](Index j, std::string_view text) {
                  entries[j].period = parse_number(text, '.').value_or(0);
                  return entries[j].period > 0 && is_finite(entries[j].period) && !entries[j].bounds;
                });
  if (!options.weights.empty()) {
    weights = held_column(table, options.weights, "⟨weights⟩");
    if (entries[*weights].is_given || columns.is_text(columns.places[*weights])) {
      reject("{}: ⟨weights⟩ names {}, but must name numbers that are not in ⟨given⟩", table.parts().name,
             described(table, *weights));
    }
    weights_of(table);
    entries.erase(entries.begin() + *weights);
    columns.places.erase(columns.places.begin() + *weights);
  }
  if (std::ranges::all_of(entries, &Entry::is_given))
    reject("{}: no column is left to model; check ⟨given⟩ and ⟨weights⟩", table.parts().name);
}

std::vector<double> ColumnPlan::weights_of(const Dataset& table) const {
  if (!weights) return std::vector<double>(table.count(), 1);
  std::vector<double> values = column_of(table, *weights);
  const auto [least, most] = std::ranges::minmax(values);
  if (least < 0 || most == 0) {
    reject("{}: the ⟨weights⟩ in {} must be at least 0, and not all 0; one is {}", table.parts().name,
           described(table, *weights), least);
  }
  for (double& value : values) value /= most;
  return values;
}

Dataset counted_rows(const Dataset& table, const TrainOptions& options) {
  constexpr double kMostRows = 200'000;
  const std::optional<Index> column = ColumnPlan(table, options).weights;
  if (!column) return table;
  const std::vector<double> weights = column_of(table, *column);
  std::vector<Index> rows = indices_below(std::clamp<Index>(options.limit.value_or(table.count()), 1, table.count()));
  std::erase_if(rows, [&](Index row) { return weights[row] == 0; });
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  const auto is_whole = [](double value) { return value == std::round(value); };
  if (options.limit || static_cast<double>(rows.size()) > kMostRows / 8 ||
      !std::ranges::all_of(std::get<std::vector<double>>(table.parts().values), is_whole))
    return select_rows(table, rows);
  const auto counted = std::make_shared<Dataset::Parts>(
      select_rows(table, rows_by_weight(weights, static_cast<Index>(std::min(total, kMostRows)))).parts());
  for (Index row = 0; row < counted->count; ++row)
    std::get<std::vector<double>>(counted->values)[row * counted->dim + *column] = 1;
  return Dataset(counted);
}

std::vector<TableColumn> find_rules(const Dataset& table, const ColumnPlan& plan, double noise, ThreadPool& pool,
                                    const Monitor& monitor) {
  std::vector<TableColumn> columns(table.dim());
  pool.parallel_for(table.dim(), [&](Index j, int) { columns[j] = rules_of(table, j, plan.entries[j], noise); });
  const auto numbers = std::ranges::count_if(
      columns, [](const TableColumn& column) { return column.is_free() && column.levels.empty(); });
  if (noise == 0 && table.count() <= numbers) {
    reject(
        "{}: has {} row(s) of {} columns, and a density needs more rows than columns; give more rows, or add ⟨noise⟩",
        table.parts().name, table.count(), numbers);
  }
  find_dummies(table, columns);
  if (noise == 0 && table.count() > table.dim() + 2) find_formulas(table, columns, pool);

  std::map<std::string_view, std::vector<Index>> kinds;
  for (Index j = 0; j < table.dim(); ++j) {
    const TableColumn& column = columns[j];
    const char* kind = column.formula.size() == 1 ? "constant"
                       : column.dummies != 0      ? "dummies of a category"
                       : !column.is_free()        ? "linear in others"
                       : !column.levels.empty()   ? "category"
                       : column.is_whole          ? "whole"
                                                  : nullptr;
    if (kind != nullptr) kinds[kind].push_back(plan.columns.places[j]);
  }
  for (const auto& [kind, places] : kinds)
    note(monitor, "{}: {}: {}", table.parts().name, kind, list_columns(places, plan.columns.names));
  if (std::ranges::none_of(columns, [](const TableColumn& column) { return column.is_free() && !column.is_given; })) {
    reject(
        "{}: each column to be modelled is constant, or follows from the given ones; add ⟨noise⟩, or give more columns",
        table.parts().name);
  }
  return columns;
}

}  // namespace haarflow
