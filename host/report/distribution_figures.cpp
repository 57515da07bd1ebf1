// The figures of a sweep's quantiles.csv and histograms.csv.
#include "host/report/page.hpp"
#include "host/whitening/sweep_folder.hpp"

namespace haarflow::figures {
namespace {

Figure quantile_figure(const std::vector<LayerQuantile>& rows) {
  constexpr Index kMostCurves = 12;
  const Index count = std::ranges::count(rows, rows[0].layer, &LayerQuantile::layer);
  const Index curves = std::min(count, kMostCurves);
  const Thinning thinning(rows.back().layer + 1);
  Panel s = {"Non-Standardness", {kLayerAxis, Scale::kWhole}, {"$S$ (nats)", Scale::kLog}};
  Panel ratio = {"Ratio", {kLayerAxis, Scale::kWhole}, {"$S$_{$L$} / $S$_{$L$−1}"}};
  for (Index curve = 0; curve < curves; ++curve) {
    const Index first = curve * (count - 1) / std::max<Index>(curves - 1, 1);
    const Series blank = {fmt::format("{:.6g}", rows[first].quantile),
                          {gradient(static_cast<double>(curve) / static_cast<double>(curves))}};
    s.series.push_back(blank);
    ratio.series.push_back(blank);
    for (Index at = first; at < std::ssize(rows); at += count) {
      if (!thinning.keeps(rows[at].layer)) continue;
      s.series.back().points.push_back({static_cast<double>(rows[at].layer), rows[at].s});
      ratio.series.back().points.push_back({static_cast<double>(rows[at].layer), rows[at].ratio});
    }
  }
  return {"quantiles",
          "Quantiles",
          fmt::format("The quantiles of $S$ over all trajectories, and of the ratio over those that took the step.{}{}",
                      curves < count ? fmt::format(" Of the {} in quantiles.csv, {} are drawn.", count, curves) : "",
                      thinning.note("layers")),
          {s, ratio}};
}

/// Each bin's count over its width, as a stair that drops to 0 at empty bins.
std::vector<Point> stair_of(const std::vector<HistogramBin>& bins, Index layer, std::string_view quantity) {
  const auto is_wanted = [&](const HistogramBin& bin) { return bin.layer == layer && bin.quantity == quantity; };
  double all = 0;
  for (const HistogramBin& bin : bins) all += is_wanted(bin) ? static_cast<double>(bin.count) : 0;
  std::vector<Point> points;
  for (const HistogramBin& bin : bins) {
    const double width = quantity == "s" ? std::log10(bin.high / bin.low) : bin.high - bin.low;
    if (!is_wanted(bin) || !(width > 0 && is_finite(width))) continue;
    !points.empty() && points.back().x == bin.low ? points.pop_back() : points.push_back({bin.low, 0});
    const double density = static_cast<double>(bin.count) / all / width;
    points.insert(points.end(), {{bin.low, density}, {bin.high, density}, {bin.high, 0}});
  }
  return points;
}

Figure histogram_figure(const std::vector<HistogramBin>& bins) {
  const Index last = bins.back().layer;
  std::vector<Index> layers;
  for (Index layer = 1; layer < last; layer *= last > 64 ? 16 : 4) layers.push_back(layer);
  layers.push_back(last);
  Panel s = {"Non-Standardness", {"$S$ (nats)", Scale::kLog}, {"share in a decade"}};
  Panel ratio = {"Ratio", {"$S$_{$L$} / $S$_{$L$−1}"}, {"density"}};
  for (std::size_t n = 0; n < layers.size(); ++n) {
    const std::string label = "layer " + count_text(static_cast<double>(layers[n]));
    const Pen pen = {kColours[n % kColours.size()], Stroke::kSolid, 1.2};
    s.series.push_back({label, pen, stair_of(bins, layers[n], "s")});
    ratio.series.push_back({label, pen, stair_of(bins, layers[n], "ratio")});
  }
  return {"histograms",
          "Histograms",
          "The distributions of $S$ and of the ratio at some layers; histograms.csv has all. Trajectories that have "
          "stopped are not drawn.",
          {s, ratio}};
}

}  // namespace

std::vector<Figure> distribution_figures(const SavedRun& run) {
  std::vector<Figure> figures;
  const auto rows = read_table<LayerQuantile>(run, kQuantilesName);
  if (!rows.empty()) figures.push_back(quantile_figure(rows));
  const auto bins = read_table<HistogramBin>(run, kHistogramsName);
  if (!bins.empty()) figures.push_back(histogram_figure(bins));
  return figures;
}

}  // namespace haarflow::figures
