// The page of a grid of sweeps, from grid.csv.
#include "host/report/page.hpp"
#include "host/whitening/sweep_folder.hpp"

namespace haarflow::figures {
namespace {

/// The cells, each with the layers that it reached.
std::vector<GridCell> read_cells(const SavedRun& run) {
  std::vector<GridCell> cells;
  for (SavedCsv csv(run, kGridName); csv.next();) {
    if (csv.number("layer") == 0) csv.read(cells.emplace_back().fields());
    if (cells.empty()) csv.refuse("is not that of layer 0");
    LayerStatistics row;
    csv.read(row.fields());
    if (row.count > 0 || cells.back().result.layers.empty()) cells.back().result.layers.push_back(row);
  }
  if (cells.empty()) run.refuse(kGridName, "has no rows");
  return cells;
}

/// Names a cell by what tells it from the others.
class Labels {
 public:
  explicit Labels(const std::vector<GridCell>& cells) : cells_(cells) {}

  bool has_dims() const { return varies(&GridCell::dim); }

  std::string of(const GridCell& cell, bool with_dim = true) const {
    std::vector<std::string> parts;
    if (with_dim && has_dims()) parts.push_back(fmt::format("$D$ = {}", cell.dim));
    const bool has_actives = std::ranges::any_of(
        cells_, [&](const GridCell& other) { return other.dim == cell.dim && other.active != cell.active; });
    if (has_actives) parts.push_back(fmt::format("{} active", cell.active));
    if (varies(&GridCell::group)) parts.emplace_back(name_of(cell.group));
    if (varies(&GridCell::best_of) && cell.best_of > 1) parts.push_back(fmt::format("best of {}", cell.best_of));
    return parts.empty() ? name_of(cell.group) : fmt::to_string(fmt::join(parts, ", "));
  }

 private:
  template <class Member>
  bool varies(Member member) const {
    return std::ranges::any_of(cells_, [&](const GridCell& cell) { return cell.*member != cells_[0].*member; });
  }

  const std::vector<GridCell>& cells_;
};

constexpr std::size_t kStrokes = 4;
constexpr std::size_t kMostNamed = kColours.size() * kStrokes;

/// Series `n` of `count`. Those of one `run` have one colour. Too many for a legend are told by their shade alone.
Series series_for(std::string label, std::size_t n, std::size_t count, std::size_t run = 1) {
  if (count > kMostNamed)
    return {"", {gradient(static_cast<double>(n) / static_cast<double>(count)), Stroke::kSolid, 0.8}};
  if (run > 1 && run <= kStrokes && count <= run * kColours.size())
    return {std::move(label), {kColours[n / run], static_cast<Stroke>(n % run)}};
  return {std::move(label), {kColours[n % kColours.size()], static_cast<Stroke>(n / kColours.size())}};
}

Point ratio_at(double x, const LayerStatistics& row) {
  return {x, row.ratio.mean, row.ratio.mean - 2 * row.ratio_se, row.ratio.mean + 2 * row.ratio_se};
}

/// The last layer that every trajectory took.
const LayerStatistics& last_whole(const GridCell& cell) {
  const std::vector<LayerStatistics>& rows = cell.result.layers;
  return *std::find_if(rows.rbegin(), rows.rend(),
                       [&](const LayerStatistics& row) { return row.count == rows[0].count; });
}

Figure depth_figure(const std::vector<GridCell>& cells, const Labels& labels) {
  Panel s = {"Non-Standardness", {kLayerAxis, Scale::kWhole}, {"mean $S$ (nats)", Scale::kLog}};
  Panel ratio = {"Ratio", {kLayerAxis, Scale::kWhole}, {"mean $S$_{$L$} / $S$_{$L$−1}"}};
  const std::size_t candidates = cells.size() / std::ranges::count(cells, cells[0].best_of, &GridCell::best_of);
  for (std::size_t n = 0; n < cells.size(); ++n) {
    const std::vector<LayerStatistics>& rows = cells[n].result.layers;
    s.series.push_back(series_for(labels.of(cells[n]), n, cells.size(), candidates));
    ratio.series.push_back(s.series.back());
    const Thinning thinning(std::ssize(rows));
    for (Index layer = 0; layer < std::ssize(rows); ++layer) {
      if (!thinning.keeps(layer)) continue;
      s.series.back().points.push_back({static_cast<double>(layer), rows[layer].s.mean});
      ratio.series.back().points.push_back(ratio_at(static_cast<double>(layer), rows[layer]));
    }
  }
  return {
      "grid",
      "The combinations, layer by layer",
      fmt::format("The mean of $S$ over all trajectories, and the mean share of it that a layer leaves, in a band of "
                  "two standard errors.{}",
                  cells.size() > kMostNamed ? " The curves go from dark to light in the order of the table." : ""),
      {s, ratio},
      true};
}

Figure dimension_figure(const std::vector<GridCell>& cells, const Labels& labels) {
  const auto each = static_cast<std::size_t>(std::ranges::count(cells, cells[0].dim, &GridCell::dim));
  const auto [least, most] = std::ranges::minmax_element(cells, {}, &GridCell::dim);
  const Axis x = {"dimension $D$", most->dim > 16 * least->dim ? Scale::kLog : Scale::kWhole};
  const Axis y = {"mean ratio"};
  Panel first = {"First layer", x, y};
  Panel last = {"Last layer that all took", x, y};
  for (std::size_t n = 0; n < each; ++n) {
    first.series.push_back(series_for(labels.of(cells[n], false), n, each));
    first.series.back().pen.error_bars = true;
    last.series.push_back(first.series.back());
    for (std::size_t at = n; at < cells.size(); at += each) {
      const auto dim = static_cast<double>(cells[at].dim);
      if (cells[at].result.layers.size() > 1)
        first.series.back().points.push_back(ratio_at(dim, cells[at].result.layers[1]));
      last.series.back().points.push_back(ratio_at(dim, last_whole(cells[at])));
    }
    for (Panel* panel : {&first, &last}) std::ranges::sort(panel->series.back().points, {}, &Point::x);
  }
  return {"dimensions",
          "Against the dimension",
          "The mean share of $S$ that a layer leaves, with two standard errors.",
          {first, last},
          true,
          true};
}

}  // namespace

Page grid_page(const SavedRun& run) {
  const std::vector<GridCell> cells = read_cells(run);
  const Labels labels(cells);
  Table table = {
      "From grid.csv. The last three columns count the layers that bring the mean of $S$ down to that share "
      "of where it began; a dash means that the run's did not.",
      {"combination", "trajectories", "first mean ratio", "last that all took", "10^{−2}", "10^{−4}", "10^{−8}"}};
  for (const GridCell& cell : cells) {
    const std::vector<LayerStatistics>& rows = cell.result.layers;
    auto& row = table.rows.emplace_back(std::vector<std::string>{
        labels.of(cell), count_text(static_cast<double>(rows[0].count)),
        fixed_text(rows.size() > 1 ? rows[1].ratio.mean : kNone, 4), fixed_text(last_whole(cell).ratio.mean, 4)});
    for (const double share : {1e-2, 1e-4, 1e-8}) {
      const auto there =
          std::ranges::find_if(rows, [&](auto& layer) { return layer.s.mean <= share * rows[0].s.mean; });
      row.push_back(count_text(there == rows.end() ? kNone : static_cast<double>(there - rows.begin())));
    }
  }
  Page page = {"Whitening by several kinds of layer",
               {fmt::format("This run compares {}. Each has a folder of its own, for which haarflow report draws more.",
                            counted(static_cast<double>(cells.size()), "sweep", "sweeps")),
                "$S$ is the Kullback–Leibler divergence, in nats, from a normal distribution with the given covariance "
                "to the standard normal. The ratio is the share of it that a layer leaves."},
               std::move(table),
               {depth_figure(cells, labels)}};
  if (labels.has_dims()) page.figures.push_back(dimension_figure(cells, labels));
  return page;
}

}  // namespace haarflow::figures
