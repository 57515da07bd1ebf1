#include "host/report/study_curves.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/core/limits.hpp"
#include "host/report/notation.hpp"
#include "host/report/saved_csv.hpp"
#include "host/report/style.hpp"
#include "kernels/common/flow/couplings/list.hpp"

namespace haarflow::figures {
namespace {

constexpr const char* kNoS = "no finite $S$";

Pen pen(std::uint32_t colour, Stroke stroke = Stroke::kSolid) { return {colour, stroke, 1.6, 1, true}; }

/// Blocks should only lower S, but one wild latent can raise it without limit, and would flatten every panel.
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

}  // namespace

void Runs::add(double value) {
  if (std::isfinite(value)) values.push_back(value);
}

double Runs::mean() const {
  return values.empty() ? kNone : std::accumulate(values.begin(), values.end(), 0.0) / count();
}

double Runs::deviation() const {
  const double middle = mean();
  double sum = 0;
  for (const double value : values) sum += (value - middle) * (value - middle);
  return values.size() < 2 ? kNone : std::sqrt(sum / (count() - 1));
}

Point Runs::point(Index depth, double origin) const {
  const double y = mean() - origin;
  return {static_cast<double>(depth), y, y - deviation(), y + deviation()};
}

Point Runs::positive_point(Index depth) const {
  Point found = point(depth);
  if (found.low <= 0) found.low = std::ranges::min(values);
  return found;
}

std::string Runs::text(int decimals, double origin) const {
  return fixed_text(mean() - origin, decimals) + (values.size() < 2 ? "" : " ± " + fixed_text(deviation(), decimals));
}

StudyCurves::StudyCurves(const SavedRun& run) {
  const auto known = couplings::all_traits();
  double networks = 0;
  for (SavedCsv csv(run, "study.csv"); csv.next(); ++networks) {
    const auto cell = [&](std::string_view name) { return csv.number(csv.column(name)); };
    const double depth = cell("depth");
    if (!(depth >= 1 && depth <= kMaxLayers && depth == std::floor(depth))) csv.refuse("has no valid depth");
    const std::string_view coupling = csv.text(csv.column("coupling"));
    if (std::ranges::count(known, coupling, &couplings::CouplingTraits::name) == 0) csv.refuse("has no valid coupling");
    auto curve = std::ranges::find(all, coupling, &StudyCurve::coupling);
    if (curve == all.end()) curve = all.insert(curve, {std::string(coupling)});
    StudyDepth& at = curve->depths[static_cast<Index>(depth)];
    at.loss.add(cell("loss"));
    at.s.add(cell("s"));
    at.g.add(cell("g_plus_entropy"));
    at.sum.add(cell("s") + cell("g_plus_entropy"));
    at.next_bound.add(cell("next_bound"));
  }
  if (all.empty() || networks != run.number("networks")) run.refuse("study.csv", "has not a row for each network");
  for (const StudyCurve& curve : all) {
    for (const auto& [depth, at] : curve.depths) least_g = std::fmin(least_g, at.g.mean());
  }
}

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

}  // namespace haarflow::figures
