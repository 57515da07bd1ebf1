// The page of a study of depth, with the paper's Figures 1 and 5.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "host/core/limits.hpp"
#include "host/flow/architecture.hpp"
#include "host/report/notation.hpp"
#include "host/report/page.hpp"
#include "host/report/saved_array.hpp"
#include "host/report/saved_csv.hpp"
#include "host/report/style.hpp"
#include "host/study/samples.hpp"

namespace haarflow::figures {
namespace {

constexpr const char* kDepthAxis = "coupling blocks $L$";

/// One quantity, over the runs in which it is finite.
struct Runs {
  void add(double value) {
    if (std::isfinite(value)) values.push_back(value);
  }
  double count() const { return static_cast<double>(values.size()); }
  double mean() const { return values.empty() ? kNone : std::accumulate(values.begin(), values.end(), 0.0) / count(); }
  double deviation() const {
    const double middle = mean();
    double sum = 0;
    for (const double value : values) sum += (value - middle) * (value - middle);
    return values.size() < 2 ? kNone : std::sqrt(sum / (count() - 1));
  }

  Point point(Index depth, double origin = 0) const {
    const double y = mean() - origin;
    return {static_cast<double>(depth), y, y - deviation(), y + deviation()};
  }
  /// A bar that would reach 0 ends at the lowest run.
  Point positive_point(Index depth) const {
    Point found = point(depth);
    if (found.low <= 0) found.low = std::ranges::min(values);
    return found;
  }
  std::string text(int decimals, double origin = 0) const {
    return fixed_text(mean() - origin, decimals) + (values.size() < 2 ? "" : " ± " + fixed_text(deviation(), decimals));
  }

  std::vector<double> values;
};

struct Depth {
  Runs loss, s, g, sum, next_bound;
};

struct Depths {
  explicit Depths(const SavedRun& run) {
    double networks = 0;
    for (SavedCsv csv(run, "study.csv"); csv.next(); ++networks) {
      const auto cell = [&](std::string_view name) { return csv.number(csv.column(name)); };
      const double depth = cell("depth");
      if (!(depth >= 1 && depth <= kMaxLayers && depth == std::floor(depth))) csv.refuse("has no valid depth");
      Depth& at = all[static_cast<Index>(depth)];
      at.loss.add(cell("loss"));
      at.s.add(cell("s"));
      at.g.add(cell("g_plus_entropy"));
      at.sum.add(cell("s") + cell("g_plus_entropy"));
      at.next_bound.add(cell("next_bound"));
    }
    if (all.empty() || networks != run.number("networks")) run.refuse("study.csv", "has not a row for each network");
    for (const auto& [depth, at] : all) least_g = std::fmin(least_g, at.g.mean());
  }

  /// Theorem 1's bounds on S at this depth, from the networks with one block fewer.
  Runs predicted(Index depth) const { return all.contains(depth - 1) ? all.at(depth - 1).next_bound : Runs(); }

  std::map<Index, Depth> all;
  double least_g = kNone;
};

Figure split_figure(const SavedRun& run, const Depths& depths) {
  const auto pen = [](std::uint32_t colour, Stroke stroke) { return Pen{colour, stroke, 1.6, 1, true}; };
  Series s = {"$S$, measured", pen(kGreen, Stroke::kSolid)};
  Series bound = {"Theorem 1, from $L$ − 1", pen(kRed, Stroke::kDashed)};
  Series g = {"non-Gaussianity $G$", pen(kOrange, Stroke::kSolid)};
  Series sum = {"$S$ + $G$", pen(kBlue, Stroke::kSolid)};
  for (const auto& [depth, at] : depths.all) {
    s.points.push_back(at.s.positive_point(depth));
    bound.points.push_back(depths.predicted(depth).positive_point(depth));
    g.points.push_back(at.g.point(depth, depths.least_g));
    sum.points.push_back(at.sum.point(depth, depths.least_g));
  }
  constexpr const char* kNoS = "no network has a finite $S$";
  return {"figure1",
          "Figure 1: the two parts of the loss, against depth",
          "Means over the runs, with bars of one standard deviation where there are several. (a) The non-Standardness "
          "of the latents. Theorem 1 bounds what one more block leaves of it, from the latents' covariance at the "
          "depth before. The floor is what as many samples of pure noise show. (b) $G$ is known only up to the data's "
          "entropy, so both curves are shifted to put its lowest mean at 0.",
          {{"Non-Standardness",
            {kDepthAxis, Scale::kWhole},
            {"$S$ (nats)", Scale::kLog},
            {bound, s},
            {{"sampling floor", kLevelPen, run.number_or_nan("s_floor")}},
            kNoS},
           {"The loss", {kDepthAxis, Scale::kWhole}, {"nats, up to a constant"}, {sum, g}, {}, kNoS}}};
}

Figure samples_figure(const SavedRun& run, const Depths& depths) {
  const Index rows = std::ssize(depths.all);
  if (rows > kImageBlocks) run.refuse("study.csv", "has more depths than the network for images");
  const std::vector<double> pixels =
      read_all<double>(*open_saved_array(run, "samples.npy", {rows, kStudySamples, kImageSide, kImageSide}));
  Picture sheet = {"", rows * kImageSide, kStudySamples * kImageSide};
  for (Index y = 0; y < sheet.rows; ++y) {
    for (Index x = 0; x < sheet.columns; ++x) {
      const Index image = y / kImageSide * kStudySamples + x / kImageSide;
      sheet.values.push_back(pixels[(image * kImageSide + y % kImageSide) * kImageSide + x % kImageSide]);
    }
  }
  for (const auto& [depth, at] : depths.all) {
    const double middle = (static_cast<double>(sheet.row_ticks.size()) + 0.5) * kImageSide - 0.5;
    sheet.row_ticks.push_back({middle, std::to_string(depth)});
  }
  return {.name = "figure5",
          .title = "Figure 5: samples, by depth",
          .caption = fmt::format("Each row is from the first network of that depth that did not diverge, and each "
                                 "column from one latent, at a temperature of {}. Pixels are clipped to [0, 1], and "
                                 "1 is black.",
                                 kStudyTemperature),
          .gallery = {{std::move(sheet)}, Palette::kInk, rows > 2 ? kDepthAxis : "$L$"}};
}

std::string answer(const SavedRun& run, const Depths& depths) {
  std::vector<std::string> ends;
  int predictions = 0;
  int held = 0;
  for (const auto& [depth, at] : depths.all) {
    if (at.s.values.empty()) continue;
    if (ends.size() == 2) ends.pop_back();
    ends.push_back(fmt::format("{} nats at depth {}", number_text(at.s.mean()), depth));
    const double bound = depths.predicted(depth).mean();
    predictions += std::isnan(bound) ? 0 : 1;
    held += at.s.mean() <= bound ? 1 : 0;
  }
  std::string text = "No network has a finite non-Standardness $S$: that needs more rows than dimensions.";
  if (!ends.empty()) {
    text = fmt::format("The non-Standardness $S$ is {}. Pure noise would show {}.", fmt::join(ends, ", and "),
                       number_text(run.number_or_nan("s_floor")));
  }
  if (predictions > 0) {
    text += fmt::format(" $S$ is within Theorem 1's bound at {} of the {} with a prediction.", held,
                        counted(predictions, "depth", "depths"));
    if (held < predictions) text += " The bound allows neither for the floor nor for training that has not converged.";
  }
  if (const double diverged = run.number("diverged"); diverged > 0) {
    text += fmt::format(" {} diverged.", counted(diverged, "network", "networks"));
  }
  return text;
}

Table depth_table(const SavedRun& run, const Depths& depths) {
  const int decimals = run.is_set("images") ? 1 : 4;
  Table table = {
      "From study.csv: the mean over the runs, and their standard deviation. The loss is in nats a "
      "dimension, and the rest in nats a row.",
      {"depth", "runs", "loss", "$S$", "Theorem 1", "$G$, less its lowest"}};
  for (const auto& [depth, at] : depths.all) {
    table.rows.push_back({std::to_string(depth), count_text(at.loss.count()), at.loss.text(4), at.s.text(decimals),
                          depths.predicted(depth).text(decimals), at.g.text(decimals, depths.least_g)});
  }
  return table;
}

}  // namespace

Page study_page(const SavedRun& run) {
  const Depths depths(run);
  Page page = {"How a flow's loss falls with its depth",
               {answer(run, depths),
                fmt::format("The study has {}, each trained from scratch and scored on {} {}, with noise of deviation "
                            "{}. The loss splits into $S$, which the latents' mean and covariance make, and the "
                            "non-Gaussianity $G$. Theorem 1 is about the best linear block on top of a fixed flow, "
                            "so it is a prediction for networks that are trained as a whole, and not a guarantee.",
                            counted(run.number("networks"), "network", "networks"), count_text(run.number("test_rows")),
                            run.is_set("unseen") ? "test rows" : "rows of the data itself, not of a test set",
                            run.number("options.noise"))},
               depth_table(run, depths),
               {split_figure(run, depths)}};
  if (run.is_set("images")) page.figures.push_back(samples_figure(run, depths));
  return page;
}

}  // namespace haarflow::figures
