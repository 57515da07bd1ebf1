// The page of a sweep, with Figure 4.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "host/core/monitor.hpp"
#include "host/report/input_curves.hpp"
#include "host/report/notation.hpp"
#include "host/report/page.hpp"
#include "host/report/style.hpp"

namespace haarflow::figures {
namespace {

constexpr std::array<std::string_view, 5> kFamilies = {"one", "all-but-one", "halves", "uniform", "log-uniform"};

LayerColumns read_layers(const SavedRun& run) {
  std::vector<std::string> columns = {"count", "s_mean", "ratio_mean", "ratio_se", "ratio_q25", "ratio_q75"};
  for (const BoundStyle& bound : kBoundStyles) {
    for (const char* part : {"mean", "q25", "q75"}) columns.push_back(fmt::format("{}_{}", bound.column, part));
  }
  LayerColumns layers(run, "layers.csv", columns);
  if (const double wanted = run.number("options.layers"); static_cast<double>(layers.rows() - 1) != wanted) {
    run.refuse("layers.csv", fmt::format("ends at layer {}, but the run has {}", layers.rows() - 1, wanted));
  }
  return layers;
}

/// By its family if it has one, by its number if the inputs are few, and otherwise all alike.
Series style_of(const InputCurve& curve, const InputCurves& inputs) {
  const auto drawn = static_cast<double>(inputs.curves.size());
  Pen pen = {kBlue, Stroke::kSolid, std::clamp(4 / std::sqrt(drawn), 0.4, 1.6)};
  const auto* family = std::ranges::find(kFamilies, std::string_view(curve.label).substr(0, curve.label.find(' ')));
  if (family != kFamilies.end()) {
    pen.colour = kColours[family - kFamilies.begin()];
    return {std::string(*family), pen};
  }
  if (inputs.inputs > std::ssize(kColours)) return {"one input", pen};
  pen.colour = kColours[curve.input];
  return {fmt::format("input {}", curve.input), pen};
}

Panel depth_panel(const InputCurves& inputs) {
  Panel panel = {"Non-Standardness of each input", {kLayerAxis, Scale::kWhole}, {"mean $S$ (nats)", Scale::kLog}};
  // Inputs take turns, so that no family hides the others. The legend keeps their order.
  constexpr std::size_t kTurns = 16;
  for (std::size_t turn = 0; turn < kTurns; ++turn) {
    for (std::size_t i = 0; i < inputs.curves.size(); ++i) {
      Series series = style_of(inputs.curves[i], inputs);
      if (turn == 0) panel.series.push_back({series.label, series.pen});
      if (i % kTurns != turn) continue;
      for (const InputCurve::Layer& row : inputs.curves[i].layers) series.points.push_back({row.layer, row.s_mean});
      panel.series.push_back(std::move(series));
    }
  }
  return panel;
}

bool has_bounds(const LayerColumns& layers) { return layers.rows() > 1 && !std::isnan(layers["loss_only_mean"][1]); }

/// A run has a limiting ratio just if its rotations were drawn from a group for which the theorems hold.
bool is_haar(const SavedRun& run) { return !std::isnan(run.number_or_nan("limiting_ratio")); }

Panel ratio_panel(const SavedRun& run, const LayerColumns& layers, Index last) {
  const char* beside = is_haar(run) ? "Ratio and bounds" : "Ratio, and Haar rotations as a reference";
  Panel panel = {has_bounds(layers) ? beside : "Ratio", Axis{kLayerAxis, Scale::kWhole},
                 Axis{"$S$_{$L$} / $S$_{$L$−1}"}};
  panel.if_empty = "no trajectory took a step";
  if (last == 0) return panel;
  const Thinning thinning(last + 1);
  const auto add = [&](const std::string& column, const char* label, Pen pen) {
    Series& series = panel.series.emplace_back(Series{label, pen});
    for (Index l = 1; l <= last; ++l) {
      if (!thinning.keeps(l)) continue;
      series.points.push_back({static_cast<double>(l), layers[column + "_mean"][l], layers[column + "_q25"][l],
                               layers[column + "_q75"][l]});
    }
  };
  add("ratio", "measured", kMeasuredPen);
  for (const auto& [column, label, pen] : kBoundStyles) add(column, label, pen);
  const double limit = run.number_or_nan("limiting_ratio");
  panel.levels = {{fmt::format("limit, {}", fixed_text(limit, 4)), kLevelPen, limit}};
  return panel;
}

Figure figure4(const SavedRun& run, const LayerColumns& layers, const InputCurves& inputs) {
  std::string caption = fmt::format(
      "(a) The mean of $S$ over all trajectories of each input. A trajectory stops once $S$ ≤ {}, and then counts as "
      "0. "
      "(b) The share of $S$ that a layer leaves: the mean over the trajectories that took the step, with their "
      "interquartile band.",
      number_text(run.number("options.stop"), 2));
  if (has_bounds(layers)) {
    caption +=
        " Each bound is that of the covariance before the step, divided by its $S$, with its own mean and band. "
        "Theorem "
        "1 bounds the mean for rotations from U($D$), and Theorem 2 for O($D$).";
    if (!is_haar(run)) caption += " These rotations were replayed and need not be Haar, so both are only a reference.";
  }
  if (inputs.last_layer > 0 && is_haar(run)) {
    caption += " The dotted line is the exact limit of the mean ratio as $S$ tends to 0.";
  }
  return {"figure4",
          "Figure 4: whitening by many layers",
          caption + inputs.thinning_note(),
          {depth_panel(inputs), ratio_panel(run, layers, inputs.last_layer)}};
}

Table layer_table(const SavedRun& run, const LayerColumns& layers, Index last) {
  Table table = {
      "Selected layers, from layers.csv. Mean $S$ is over all trajectories. The ratio is $S$ after the step "
      "over $S$ before it, for those that took it.",
      {"layer", "took the step", "mean $S$", "mean ratio", "standard error", "quartiles"}};
  if (has_bounds(layers)) {
    table.caption += " The bounds are means too, and shares of $S$.";
    if (!is_haar(run)) table.caption += " They hold for Haar rotations, and are only a reference for a replay.";
    for (const BoundStyle& bound : kBoundStyles) table.header.emplace_back(bound.label);
  }
  for (Index l = 0; l <= last; ++l) {
    if (l > 0 && l != last && !std::has_single_bit(static_cast<std::uint64_t>(l))) continue;
    const auto cell = [&](const std::string& column, int decimals) { return fixed_text(layers[column][l], decimals); };
    double mean = layers["s_mean"][l];
    if (!run.is_set("s_over_all")) mean = mean_over_all(mean, layers["count"][l], layers["count"][0]);
    auto& row = table.rows.emplace_back(std::vector<std::string>{
        count_text(l), count_text(layers["count"][l]), number_text(mean), cell("ratio_mean", 4), cell("ratio_se", 4),
        l == 0 ? cell("ratio_q25", 3) : cell("ratio_q25", 3) + " to " + cell("ratio_q75", 3)});
    if (!has_bounds(layers)) continue;
    for (const BoundStyle& bound : kBoundStyles) row.push_back(cell(fmt::format("{}_mean", bound.column), 4));
  }
  return table;
}

std::string sweep_answer(const SavedRun& run, const LayerColumns& layers, const InputCurves& inputs) {
  std::string text = fmt::format("This run followed {} from {} of dimension {}. ",
                                 counted(layers["count"][0], "trajectory", "trajectories"),
                                 counted(inputs.inputs, "input", "inputs"), count_text(run.number("dim")));
  const double failed = run.number("failed");
  if (inputs.last_layer > 0) {
    text += fmt::format("The first layer left on average {} of the non-Standardness $S$.",
                        fixed_text(layers["ratio_mean"][1], 3));
    if (const double limit = run.number_or_nan("limiting_ratio"); !std::isnan(limit)) {
      text += fmt::format(" As $S$ tends to 0, that share tends to {}.", fixed_text(limit, 4));
    }
  } else if (failed == 0) {
    text += "Every input was at or below the stop value already.";
  }
  if (failed > 0) text += fmt::format(" {} broke down.", counted(failed, "trajectory", "trajectories"));
  return text;
}

}  // namespace

Page sweep_page(const SavedRun& run) {
  const LayerColumns layers = read_layers(run);
  const InputCurves inputs(run, layers["count"]);
  Page page = {
      "Whitening by many coupling layers",
      {sweep_answer(run, layers, inputs),
       "$S$ is the Kullback–Leibler divergence, in nats, from a normal distribution with the given covariance to the "
       "standard normal. Each input is first divided by its mean eigenvalue. A layer rotates the covariance, and "
       "then applies the best affine-linear coupling."},
      layer_table(run, layers, inputs.last_layer),
      {figure4(run, layers, inputs), theorem3_figure(inputs, is_haar(run))}};
  if (!run.is_set("s_over_all") && layers["count"].back() < layers["count"].front()) {
    warn(run.monitor(), page.paragraphs.emplace_back(correction_note(run)));
  }
  return page;
}

}  // namespace haarflow::figures
