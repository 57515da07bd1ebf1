// A table's samples beside its rows, for the report. Only counts are stored, and no row.
#include "host/flow/trainer.hpp"
#include "kernels/common/flow/batches.hpp"

namespace haarflow {
namespace {

constexpr Index kMostComparedRows = 1500;
constexpr Index kBins = 24;
constexpr std::array kDummy = {0.0, 1.0};

/// Of equal width, over nearly all of a column's values; or one for each level.
struct Bins {
  Bins(const TableColumn& column, std::vector<double> values)
      : levels(column.levels), count(std::min<Index>(std::ssize(levels), 2 * kBins)) {
    if (column.dummies > 0) levels = kDummy, count = 2;
    if (count > 0) return;
    std::ranges::sort(values);
    start = values[values.size() / 200];
    const double range = values[values.size() - 1 - values.size() / 200] - start;
    const double step = column.map.per_unit > 0 ? 1 / column.map.per_unit : 0;
    width = step > 0 ? step * std::ceil((range / step + 1) / kBins) : range > 0 ? range / (kBins - 1) : 1;
    start -= step > 0 ? step / 2 : width / 2;
    count = std::min(static_cast<Index>((range + step) / width) + 2, kBins + 1);
  }

  /// -1 outside.
  Index of(double value) const {
    const double place = levels.empty() ? std::floor((value - start) / width)
                                        : static_cast<double>(std::ranges::find(levels, value) - levels.begin());
    return place >= 0 && place < static_cast<double>(count) ? static_cast<Index>(place) : -1;
  }
  double middle(Index bin) const {
    return levels.empty() ? start + (static_cast<double>(bin) + 0.5) * width : levels[bin];
  }

  std::span<const double> levels;
  Index count;
  double start = 0, width = 1;
};

/// The classifier two-sample test of Lopez-Paz and Oquab (2017), with the nearest neighbour as its classifier. `rows`
/// has the data and then as many samples.
double two_sample_score(const TableModel& model, std::span<const double> rows, ThreadPool& pool) {
  const Index width = std::ssize(model.columns), count = std::ssize(rows) / width, dim = model.variables.count();
  std::vector<double> points(count * dim), shares(dim), rights(count);
  for (Index i = 0; i < count; ++i) {
    for (Index v = 0; v < dim; ++v) shares[v] = random_pair({}, i, v).first;
    model.to_variables(rows.subspan(i * width, width), shares, std::span(points).subspan(i * dim, dim));
  }
  pool.parallel_for(count, [&](Index i, int) {
    double least = INFINITY, own = 0, nearest = 0;
    for (Index other = 0; other < count; ++other) {
      double squares = 0;
      for (Index v = 0; v < dim && squares <= least; ++v) {
        const double gap = points[i * dim + v] - points[other * dim + v];
        squares += model.variables.levels[v] == 0 ? gap * gap : gap == 0 ? 0 : 2;
      }
      if (other == i || squares > least) continue;
      if (squares < least) std::tie(least, own, nearest) = std::tuple(squares, 0, 0);
      own += (2 * other < count) == (2 * i < count) ? 1 : 0;
      ++nearest;
    }
    rights[i] = own / nearest;
  });
  return std::accumulate(rights.begin(), rights.end(), 0.0) / static_cast<double>(count);
}

/// Rows of the data, and then as many samples. A sample is given the values of a row that is not among them.
std::vector<double> rows_and_samples(Device& device, const Flow& flow, const Dataset& rows,
                                     std::span<const double> weights) {
  const TableModel& model = *flow.parts().table;
  const std::vector<Index> given = model.chosen(true), modelled = model.chosen(false);
  std::vector<Index> chosen;  // By rejection, as a row that came twice would be its own neighbour.
  for (Index i = 0; i < rows.count() && std::ssize(chosen) < 2 * kMostComparedRows; ++i) {
    const Index row = shuffled(0, Purpose::kMixtureRows, 1, rows.count(), i);
    if (random_pair({}, row, 0, 1).first < weights[row]) chosen.push_back(row);
  }
  if (chosen.size() == 1) chosen.push_back(chosen[0]);
  const Index count = given.empty() ? std::min(std::ssize(chosen), kMostComparedRows) : std::ssize(chosen) / 2;
  chosen.resize(2 * count, chosen[0]);
  const Dataset both = select_rows(rows, chosen);
  SampleOptions options = {.count = given.empty() ? count : 1};
  if (!given.empty()) options.given = select_columns(select_rows(rows, std::span(chosen).last(count)), given);
  const std::vector<double> samples = sample_flow(device, flow, options).values;
  std::vector<double> values = std::get<std::vector<double>>(both.parts().values);
  for (Index at = 0; at < std::ssize(samples); ++at)
    values[(count + at / std::ssize(modelled)) * rows.dim() + modelled[at % modelled.size()]] = samples[at];
  return values;
}

}  // namespace

double write_comparison(Device& device, const Flow& flow, const Dataset& rows, std::span<const double> weights,
                        AtomicFile& marginals, AtomicFile& pairs) {
  constexpr Index kMostPaired = 40, kPairs = 2;
  const TableModel& model = *flow.parts().table;
  const Columns& columns = flow.parts().columns;
  const std::vector<double> values = rows_and_samples(device, flow, rows, weights);
  const Index count = std::ssize(values) / rows.dim() / 2;
  const double share = 1 / static_cast<double>(count);

  CsvWriter of_columns(marginals, "column,name,value,data,samples");
  std::map<Index, std::vector<Index>> binned;  // Each row's bin, by column.
  std::map<Index, Index> sizes;
  for (const Index j : model.order) {
    std::vector<double> own(count);
    for (Index i = 0; i < count; ++i) own[i] = values[i * rows.dim() + j];
    const Bins bins(model.columns[j], std::move(own));
    std::vector<std::array<double, 2>> shares(sizes[j] = bins.count);
    for (Index i = 0; i < 2 * count; ++i) {
      if (const Index bin = binned[j].emplace_back(bins.of(values[i * rows.dim() + j])); bin >= 0)
        shares[bin][i / count] += share;
    }
    const Index place = columns.places[j];
    for (Index bin = 0; bin < bins.count && !model.columns[j].is_given; ++bin) {
      of_columns.row(place + 1, std::string_view(columns.names.empty() ? std::string_view() : columns.names[place]),
                     bins.middle(bin), shares[bin][0], shares[bin][1]);
    }
  }
  of_columns.flush();

  // The pairs that depend most on each other, by the mutual information of coarse bins.
  std::vector<std::tuple<double, Index, Index>> ranked;
  for (Index v = model.variables.given; v < std::min(model.variables.count(), model.variables.given + kMostPaired);
       ++v) {
    for (const Index x : std::span(model.order).first(v).last(std::min(v, kMostPaired))) {
      constexpr Index kCoarse = 6;
      const Index y = model.order[v];
      std::array<std::array<double, kCoarse + 1>, kCoarse + 1> table = {};  // With the margins last.
      for (Index i = 0; i < count; ++i) {
        const Index a = std::max<Index>(binned[x][i], 0) * kCoarse / sizes[x],
                    b = std::max<Index>(binned[y][i], 0) * kCoarse / sizes[y];
        for (double* cell : {&table[a][b], &table[a][kCoarse], &table[kCoarse][b]}) *cell += share;
      }
      double information = 0;
      for (Index at = 0; at < kCoarse * kCoarse; ++at) {
        const double cell = table[at / kCoarse][at % kCoarse];
        if (cell > 0)
          information += cell * std::log(cell / table[at / kCoarse][kCoarse] / table[kCoarse][at % kCoarse]);
      }
      ranked.emplace_back(-information, x, y);
    }
  }
  std::ranges::sort(ranked);
  CsvWriter of_pairs(pairs, "x_column,y_column,x_bin,y_bin,data,samples");
  for (const auto& [rank, x, y] : std::span(ranked).first(std::min(std::ssize(ranked), kPairs))) {
    std::vector<std::array<double, 2>> shares(kBins * kBins);
    for (Index i = 0; i < 2 * count; ++i) {
      if (binned[x][i] < 0 || binned[y][i] < 0) continue;
      shares[binned[y][i] * std::min(kBins, sizes[y]) / sizes[y] * kBins +
             binned[x][i] * std::min(kBins, sizes[x]) / sizes[x]][i / count] += share;
    }
    for (Index at = 0; at < kBins * kBins; ++at) {
      if (at % kBins < sizes[x] && at / kBins < sizes[y])
        of_pairs.row(columns.places[x] + 1, columns.places[y] + 1, at % kBins, at / kBins, shares[at][0],
                     shares[at][1]);
    }
  }
  of_pairs.flush();
  return two_sample_score(model, values, device.parts().pool);
}

}  // namespace haarflow
