// The page of a study of depth, with the paper's Figures 1 and 5.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "host/flow/architecture.hpp"
#include "host/report/notation.hpp"
#include "host/report/page.hpp"
#include "host/report/saved_array.hpp"
#include "host/report/study_curves.hpp"
#include "host/report/style.hpp"
#include "host/study/samples.hpp"

namespace haarflow::figures {
namespace {

/// A row for each depth; of several couplings, one for the greatest depth of each.
Figure samples_figure(const SavedRun& run, const StudyCurves& curves) {
  Index stored = 0;
  std::vector<std::pair<Index, std::string>> shown;
  for (const StudyCurve& curve : curves.all) {
    if (std::ssize(curve.depths) > kImageBlocks) run.refuse("study.csv", "has more depths than the network for images");
    for (const auto& [depth, at] : curve.depths) {
      if (!curves.several()) shown.emplace_back(stored, std::to_string(depth));
      ++stored;
    }
    if (curves.several()) {
      shown.emplace_back(stored - 1, fmt::format("{}, {}", curve.coupling, curve.depths.rbegin()->first));
    }
  }
  const std::vector<double> pixels =
      read_all<double>(*open_saved_array(run, "samples.npy", {stored, kStudySamples, kImageSide, kImageSide}));
  Picture sheet = {"", std::ssize(shown) * kImageSide, kStudySamples * kImageSide};
  for (const auto& [row, label] : shown) {
    for (Index y = 0; y < kImageSide; ++y) {
      for (Index x = 0; x < sheet.columns; ++x) {
        const Index image = row * kStudySamples + x / kImageSide;
        sheet.values.push_back(pixels[(image * kImageSide + y) * kImageSide + x % kImageSide]);
      }
    }
    sheet.row_ticks.push_back({(static_cast<double>(sheet.row_ticks.size()) + 0.5) * kImageSide - 0.5, label});
  }
  const char* axis = shown.size() > 2 ? kDepthAxis : "$L$";
  return {.name = "figure5",
          .title = curves.several() ? "Figure 5: samples of each coupling, at its greatest depth"
                                    : "Figure 5: samples, by depth",
          .caption = fmt::format("Each row is from the first network of that depth that did not diverge, and each "
                                 "column from one latent, at a temperature of {}. Pixels are clipped to [0, 1], and "
                                 "1 is black.",
                                 kStudyTemperature),
          .gallery = Gallery{{std::move(sheet)}, Palette::kInk, curves.several() ? "" : axis}};
}

/// Of one coupling: S at its least depth and at its greatest. Empty without any S.
std::string fall_of_s(const StudyCurve& curve) {
  std::vector<std::string> ends;
  for (const auto& [depth, at] : curve.depths) {
    if (at.s.values.empty()) continue;
    if (ends.size() == 2) ends.pop_back();
    ends.push_back(fmt::format("{} nats at depth {}", number_text(at.s.mean()), depth));
  }
  return ends.empty() ? "" : fmt::format("The non-Standardness $S$ is {}.", fmt::join(ends, ", and "));
}

/// Of several, at the greatest depth at which the most of them have an S. Empty without any S.
std::string comparison(const StudyCurves& curves) {
  struct Entry {
    const char* coupling;
    double s, loss;
  };
  std::map<Index, std::vector<Entry>> entries;
  for (const StudyCurve& curve : curves.all) {
    for (const auto& [depth, at] : curve.depths) {
      if (!at.s.values.empty()) entries[depth].push_back({curve.coupling.c_str(), at.s.mean(), at.loss.mean()});
    }
  }
  if (entries.empty()) return "";
  const auto& [depth, found] =
      *std::ranges::max_element(entries.rbegin(), entries.rend(), {}, [](const auto& at) { return at.second.size(); });
  const auto [least, most] = std::ranges::minmax(found, {}, &Entry::s);
  return fmt::format(
      "At depth {}, {} has the lowest loss, and the non-Standardness $S$ lies between {} nats ({}) and {} "
      "({}).",
      depth, std::ranges::min(found, {}, &Entry::loss).coupling, number_text(least.s), least.coupling,
      number_text(most.s), most.coupling);
}

std::string answer(const SavedRun& run, const StudyCurves& curves) {
  std::string text = curves.several() ? comparison(curves) : fall_of_s(curves.all[0]);
  text += text.empty() ? "No network has a finite non-Standardness $S$: that needs more rows than dimensions."
                       : fmt::format(" Pure noise would show {}.", number_text(run.number_or_nan("s_floor")));
  int predictions = 0;
  int held = 0;
  for (const StudyCurve& curve : curves.all) {
    for (const auto& [depth, at] : curve.depths) {
      const double bound = curve.predicted(depth).mean();
      predictions += std::isnan(bound) || at.s.values.empty() ? 0 : 1;
      held += at.s.mean() <= bound ? 1 : 0;
    }
  }
  if (predictions > 0) {
    text += fmt::format(
        " $S$ is within Theorem 1's bound at {} of the {} with a prediction.", held,
        curves.several() ? counted(predictions, "point", "points") : counted(predictions, "depth", "depths"));
    if (held < predictions) text += " The bound allows neither for the floor nor for training that has not converged.";
    if (run.is_set("options.whiten")) {
      text +=
          " These networks start from whitened data, which leaves the theorem little to predict; --no-whiten puts "
          "it to the test.";
    }
  }
  if (const double diverged = run.number("diverged"); diverged > 0) {
    text += fmt::format(" {} diverged.", counted(diverged, "network", "networks"));
  }
  return text;
}

Table depth_table(const SavedRun& run, const StudyCurves& curves) {
  const int decimals = run.is_set("images") ? 1 : 4;
  Table table = {
      "From study.csv: the mean over the runs, and their standard deviation. The loss is in nats a "
      "dimension, and the rest in nats a row.",
      {"coupling", "depth", "runs", "loss", "$S$", "Theorem 1", "$G$, less its lowest"}};
  if (!run.is_set("images")) table.caption += " The loss includes a table's share of the Gaussian; $S$ and $G$ do not.";
  for (const StudyCurve& curve : curves.all) {
    for (const auto& [depth, at] : curve.depths) {
      table.rows.push_back({curve.coupling, std::to_string(depth), count_text(at.loss.count()), at.loss.text(4),
                            at.s.text(decimals), curve.predicted(depth).text(decimals),
                            at.g.text(decimals, curves.least_g)});
    }
  }
  return table;
}

}  // namespace

Page study_page(const SavedRun& run) {
  const StudyCurves curves(run);
  Page page = {"How a flow's loss falls with its depth",
               {answer(run, curves),
                fmt::format("The study has {}, each trained from scratch and scored on {} {}, with noise of deviation "
                            "{}. The loss splits into $S$, which the latents' mean and covariance make, and the "
                            "non-Gaussianity $G$. Theorem 1 is about the best linear block on top of a fixed flow, "
                            "so it is a prediction for networks that are trained as a whole, and not a guarantee.",
                            counted(run.number("networks"), "network", "networks"), count_text(run.number("test_rows")),
                            run.is_set("unseen") ? "test rows" : "rows of the data itself, not of a test set",
                            run.number("options.noise"))},
               depth_table(run, curves),
               depth_figures(run, curves)};
  if (run.is_set("images")) page.figures.push_back(samples_figure(run, curves));
  return page;
}

}  // namespace haarflow::figures
