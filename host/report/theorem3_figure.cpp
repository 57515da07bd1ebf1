#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/report/input_curves.hpp"
#include "host/report/style.hpp"

namespace haarflow::figures {
namespace {

double initial_s(const InputCurve* curve) { return curve->layers.front().s_mean; }

/// The inputs that took a whole step, by rising S.
std::vector<const InputCurve*> moving_curves(const InputCurves& inputs) {
  std::vector<const InputCurve*> curves;
  for (const InputCurve& curve : inputs.curves) {
    if (curve.layers.size() > 1 && curve.layers[1].whole && initial_s(&curve) > 0) curves.push_back(&curve);
  }
  std::ranges::sort(curves, {}, [](const InputCurve* curve) { return std::pair(initial_s(curve), curve->input); });
  return curves;
}

/// The first and the last of `sorted`, and those nearest to even steps of log S between them.
std::vector<const InputCurve*> examples(const std::vector<const InputCurve*>& sorted) {
  constexpr int kExamples = 4;
  if (sorted.size() <= kExamples) return sorted;
  std::vector<const InputCurve*> chosen;
  for (int k = 0; k < kExamples; ++k) {
    const double aim = std::lerp(std::log(initial_s(sorted.front())), std::log(initial_s(sorted.back())),
                                 static_cast<double>(k) / (kExamples - 1));
    const InputCurve* nearest = std::ranges::min(
        sorted, {}, [&](const InputCurve* curve) { return std::abs(std::log(initial_s(curve)) - aim); });
    if (chosen.empty() || chosen.back() != nearest) chosen.push_back(nearest);
  }
  return chosen;
}

Panel depth_panel(const std::vector<const InputCurve*>& curves, bool bounded, const std::string& label) {
  Panel panel = {"Against depth", {kLayerAxis, Scale::kWhole}, {"mean $S$ (nats)", Scale::kLog}};
  panel.if_empty = "no trajectory took a step";
  const auto chosen = examples(curves);
  for (std::size_t k = 0; k < chosen.size(); ++k) {
    Series mean = {fmt::format("input {}", chosen[k]->input), {kColours[k]}};
    Series bound = {"", {kColours[k], Stroke::kDashed}};
    for (const InputCurve::Layer& row : chosen[k]->layers) {
      if (!row.whole) break;
      mean.points.push_back({row.layer, row.s_mean});
      bound.points.push_back({row.layer, row.theorem3});
    }
    panel.series.push_back(std::move(mean));
    panel.series.push_back(std::move(bound));
  }
  if (bounded) panel.series.push_back({label + ", $γ$^{$L$}$S$_{0}", {kInk, Stroke::kDashed}});
  return panel;
}

Panel rate_panel(const std::vector<const InputCurve*>& curves, const std::string& label) {
  Panel panel = {"Rate of each input", {"initial $S$_{0} (nats)", Scale::kLog}, {"factor for each layer"}};
  panel.if_empty = "no trajectory took a step";
  if (curves.empty()) return panel;
  Series measured = {"measured", {kBlue, Stroke::kMarks, 1.3, 0.7}};
  // A line through a few inputs would claim values between them.
  Series gamma = {label + ", $γ$", {kRed, Stroke::kMarks, 1.3, 0.7}};
  for (const InputCurve* curve : curves) {
    const double s = initial_s(curve);
    const auto& last = *std::find_if(curve->layers.rbegin(), curve->layers.rend(), [](auto& row) { return row.whole; });
    measured.points.push_back({s, std::pow(last.s_mean / s, 1 / last.layer)});
    gamma.points.push_back({s, curve->layers[1].theorem3 / s});
  }
  panel.series = {std::move(measured), std::move(gamma)};
  return panel;
}

}  // namespace

Figure theorem3_figure(const InputCurves& inputs, bool is_haar) {
  const auto curves = moving_curves(inputs);
  const bool bounded =
      std::ranges::any_of(curves, [](const InputCurve* curve) { return !std::isnan(curve->layers[1].theorem3); });
  const std::string label = is_haar ? "Theorem 3" : "Haar reference";
  const char* remark = is_haar ? "" : " These rotations were replayed and need not be Haar, so it is only a reference.";
  return {
      "theorem3",
      is_haar ? "Theorem 3: the guarantee for many layers" : "Many layers, with Theorem 3 as a reference",
      fmt::format("For rotations from O($D$), the mean of $S$ after $L$ layers is at most $γ$^{{$L$}}$S$_{{0}}, "
                  "where $γ$ depends on the input only through $S$_{{0}}. (a) The measured mean and that bound, for "
                  "up to four inputs from the smallest $S$_{{0}} to the largest, up to the layer at which an "
                  "input's first trajectory stops or the run ends. (b) For each input, the measured factor (mean "
                  "$S$_{{$L$}} / $S$_{{0}})^{{1/$L$}} at that layer, and $γ$.{}{}",
                  bounded ? remark : " This run has no bounds, so only what was measured is drawn.",
                  inputs.thinning_note()),
      {depth_panel(curves, bounded, label), rate_panel(curves, label)}};
}

}  // namespace haarflow::figures
