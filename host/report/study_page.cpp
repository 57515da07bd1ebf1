// The page of a study of depth, with the paper's Figures 1 and 5.
#include "host/flow/study.hpp"
#include "host/report/page.hpp"
#include "kernels/common/flow/couplings/list.hpp"

namespace haarflow::figures {
namespace {

constexpr const char* kNoS = "no finite $S$";

Pen pen(std::uint32_t colour, Stroke stroke = Stroke::kSolid) { return {colour, stroke, 1.6, 1, true}; }

/// One quantity of study.csv, over the runs in which it is finite.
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

struct StudyDepth {
  Runs loss, s, g, sum, next_bound;
};

struct StudyCurve {
  /// Theorem 1's bounds on S at this depth, from the networks with one block fewer.
  Runs predicted(Index depth) const { return depths.contains(depth - 1) ? depths.at(depth - 1).next_bound : Runs(); }

  std::string coupling;  ///< One of haarflow's own names.
  std::map<Index, StudyDepth> depths = {};
};

struct StudyCurves {
  explicit StudyCurves(const SavedRun& run) {
    const auto known = couplings::all_traits();
    double networks = 0;
    for (SavedCsv csv(run, "study.csv"); csv.next(); ++networks) {
      const double depth = csv.number("depth");
      if (!(depth >= 1 && depth <= kMaxLayers && depth == std::floor(depth))) csv.refuse("has no valid depth");
      const std::string_view coupling = csv.text("coupling");
      if (std::ranges::count(known, coupling, &couplings::CouplingTraits::name) == 0)
        csv.refuse("has no valid coupling");
      auto curve = std::ranges::find(all, coupling, &StudyCurve::coupling);
      if (curve == all.end()) curve = all.insert(curve, {std::string(coupling)});
      StudyDepth& at = curve->depths[static_cast<Index>(depth)];
      at.loss.add(csv.number("loss"));
      at.s.add(csv.number("s"));
      at.g.add(csv.number("g_plus_entropy"));
      at.sum.add(csv.number("s") + csv.number("g_plus_entropy"));
      at.next_bound.add(csv.number("next_bound"));
    }
    if (all.empty() || networks != run.number("networks")) run.refuse("study.csv", "has not a row for each network");
    for (const StudyCurve& curve : all) {
      for (const auto& [depth, at] : curve.depths) least_g = std::fmin(least_g, at.g.mean());
    }
  }

  bool several() const { return all.size() > 1; }

  std::vector<StudyCurve> all;  ///< At least one, in the order of the file.
  double least_g = kNone;       ///< Of the means.
};

/// Blocks should only lower S, but one excessive latent can raise it without limit, and would flatten every panel.
double ceiling_of(const StudyCurves& curves) {
  constexpr double kRoom = 4;
  double start = kNone;
  for (const StudyCurve& curve : curves.all) start = std::fmax(start, curve.depths.begin()->second.s.mean());
  return kRoom * start;
}

Panel s_panel(std::string title, const StudyCurve& curve, double floor, double ceiling) {
  Series s = {"$S$, measured", pen(kGreen)};
  Series bound = {"Theorem 1, from $L$ − 1", pen(kRed, Stroke::kDashed)};
  Series beyond = {"off the scale", {kInk, Stroke::kMarks, 2.2}};
  const auto add = [&](Series& series, Point point) {
    if (point.high > ceiling) point.high = ceiling;
    if (point.y > ceiling) {
      beyond.points.push_back({point.x, ceiling});
      point = {point.x};
    }
    series.points.push_back(point);
  };
  for (const auto& [depth, at] : curve.depths) {
    add(s, at.s.positive_point(depth));
    add(bound, curve.predicted(depth).positive_point(depth));
  }
  Panel panel = {std::move(title), Axis{kDepthAxis, Scale::kWhole},        Axis{"$S$ (nats)", Scale::kLog},
                 {bound, s},       {{"sampling floor", kLevelPen, floor}}, kNoS};
  if (!beyond.points.empty()) panel.series.push_back(beyond);
  return panel;
}

/// The other couplings lie behind in grey. Beside them there is no S + G, whose range would flatten their differences.
Panel g_panel(std::string title, const StudyCurve& curve, const StudyCurves& curves) {
  constexpr Pen kOthersPen = {0xC8C8C8, Stroke::kSolid, 0.7};
  Panel panel = {std::move(title), Axis{kDepthAxis, Scale::kWhole}, Axis{"nats, up to a constant"}, {}, {}, kNoS};
  for (const StudyCurve& other : curves.all) {
    if (&other == &curve) continue;
    Series g = {"$G$ of the other couplings", kOthersPen};
    for (const auto& [depth, at] : other.depths) {
      g.points.push_back({static_cast<double>(depth), at.g.mean() - curves.least_g});
    }
    panel.series.push_back(std::move(g));
  }
  Series g = {"non-Gaussianity $G$", pen(kOrange)};
  Series sum = {"$S$ + $G$", pen(kBlue)};
  for (const auto& [depth, at] : curve.depths) {
    g.points.push_back(at.g.point(depth, curves.least_g));
    sum.points.push_back(at.sum.point(depth, curves.least_g));
  }
  if (!curves.several()) panel.series.push_back(sum);
  panel.series.push_back(g);
  return panel;
}

/// The paper's Figure 1. With several couplings it is two figures, of S and of G, with a panel for each coupling.
std::vector<Figure> depth_figures(const SavedRun& run, const StudyCurves& curves) {
  const std::string means = "Means over the runs, with bars of one standard deviation where there are several. ";
  const std::string about_s =
      "Theorem 1 bounds what one more block leaves of $S$, from the latents' covariance at the depth before. The floor "
      "is what as many samples of pure noise show.";
  const std::string about_g =
      "$G$ is known only up to the data's entropy, so the curves are shifted to put its lowest mean at 0.";
  const double floor = run.number_or_nan("s_floor");
  const double ceiling = ceiling_of(curves);
  if (!curves.several()) {
    return {{"figure1",
             "Figure 1: the two parts of the loss, against depth",
             means + "(a) " + about_s + " (b) " + about_g,
             {s_panel("Non-Standardness", curves.all[0], floor, ceiling), g_panel("The loss", curves.all[0], curves)}}};
  }
  Figure s = {"figure1", "Figure 1: the non-Standardness of each coupling", means + about_s, {}, true, true};
  Figure g = {"figure1-g", "Figure 1, continued: the non-Gaussianity", means + about_g, {}, true, true};
  for (const StudyCurve& curve : curves.all) {
    s.panels.push_back(s_panel(curve.coupling, curve, floor, ceiling));
    g.panels.push_back(g_panel(curve.coupling, curve, curves));
  }
  return {s, g};
}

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
