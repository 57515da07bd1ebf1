// The page of a sweep, with Figure 4 and the figure of Theorem 3.
#include "host/report/page.hpp"
#include "host/whitening/sweep_folder.hpp"

namespace haarflow::figures {
namespace {

constexpr std::size_t kMostInputCurves = 800;

struct InputCurve {
  struct Layer {
    double layer;
    double s_mean;  ///< Over all of its trajectories.
    double theorem3;
    bool whole;  ///< Every trajectory of the input took this step.
  };

  Index input = 0;
  std::string label;  ///< From the file: to be compared, and never shown.
  /// Layers 0 and 1, those that Thinning keeps, the last whole one and the last; as far as any trajectory came.
  std::vector<Layer> layers = {};
};

double initial_s(const InputCurve* curve) { return curve->layers.front().s_mean; }

struct InputCurves {
  /// `counts` is that column of layers.csv, which inputs.csv must agree with.
  InputCurves(const SavedRun& run, const std::vector<double>& counts) {
    const Index rows_each = rows_of_each_input(run, std::ssize(counts) - 1);
    const bool is_over_all = run.is_set("s_over_all");
    for (last_layer = rows_each - 1; last_layer > 0 && !(counts[last_layer] > 0);) --last_layer;
    const Thinning thinning(last_layer + 1);

    SavedCsv csv(run, "inputs.csv");
    const std::size_t label = csv.column("label");
    const std::size_t layer_column = csv.column("layer");
    const std::size_t count_column = csv.column("count");
    const std::size_t s_mean = csv.column("s_mean");
    const std::size_t theorem3 = csv.column("theorem3");
    double trajectories = 0;
    for (; csv.next(); ++inputs) {
      if (curves.size() == kMostInputCurves && inputs % input_step == 0) {
        input_step *= 2;
        std::erase_if(curves, [&](const InputCurve& curve) { return curve.input % input_step != 0; });
      }
      const double all = csv.number(count_column);
      trajectories += all;
      InputCurve* curve = nullptr;
      if (inputs % input_step == 0) curve = &curves.emplace_back(InputCurve{inputs, std::string(csv.text(label))});

      for (Index layer = 0; layer < rows_each; ++layer) {
        if (layer > 0 && !csv.next()) csv.refuse("is missing");
        if ((curve || layer == 0) && csv.number(layer_column) != static_cast<double>(layer)) {
          csv.refuse(fmt::format("is not that of layer {}", layer));
        }
        if (!curve) continue;
        const double count = csv.number(count_column);
        if (layer > 0 && !(count > 0)) continue;
        // Each layer is taken, and goes again when the next shows that it was not the last of its kind.
        std::vector<InputCurve::Layer>& layers = curve->layers;
        const bool whole = count == all;
        if (layer > 0 && !thinning.keeps(static_cast<Index>(layers.back().layer)) && layers.back().whole == whole) {
          layers.pop_back();
        }
        if (layer > 0 && whole && !layers.back().whole) csv.refuse("has a count that rises");
        const double mean = is_over_all ? csv.number(s_mean) : mean_over_all(csv.number(s_mean), count, all);
        layers.push_back({static_cast<double>(layer), mean, csv.number(theorem3), whole});
      }
    }
    if (trajectories != counts[0]) {
      run.refuse("inputs.csv", fmt::format("holds {} trajectories, but layers.csv has {}", trajectories, counts[0]));
    }
  }

  /// A sentence that tells what is left out, with a space before it; or nothing.
  std::string thinning_note() const {
    std::string note = Thinning(last_layer + 1).note("layers");
    if (input_step == 1) return note;
    return fmt::format(" Of the {} inputs, one in {} is drawn.{}", count_text(inputs), count_text(input_step), note);
  }

  Index inputs = 0;      ///< In the file.
  Index input_step = 1;  ///< `curves` holds the inputs whose number is a multiple of this.
  Index last_layer = 0;  ///< That any trajectory reached.
  std::vector<InputCurve> curves;
};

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

/// Theorem 3's bound beside the mean of S. Unless `is_haar`, it is only a reference.
Figure theorem3_figure(const InputCurves& inputs, bool is_haar) {
  const auto curves = moving_curves(inputs);
  const bool bounded =
      std::ranges::any_of(curves, [](const InputCurve* curve) { return !std::isnan(curve->layers[1].theorem3); });
  const std::string label = is_haar ? "Theorem 3" : "Haar reference";
  const char* remark = is_haar ? "" : " These rotations were replayed and need not be Haar, so it is only a reference.";
  return {
      "theorem3",
      !bounded  ? "Many layers"
      : is_haar ? "Theorem 3: the guarantee for many layers"
                : "Many layers, with Theorem 3 as a reference",
      fmt::format("For rotations from O($D$), the mean of $S$ after $L$ layers is at most $γ$^{{$L$}}$S$_{{0}}, "
                  "where $γ$ depends on the input only through $S$_{{0}}. (a) The measured mean and that bound, for "
                  "up to four inputs from the smallest $S$_{{0}} to the largest, up to the layer at which an "
                  "input's first trajectory stops or the run ends. (b) For each input, the measured factor (mean "
                  "$S$_{{$L$}} / $S$_{{0}})^{{1/$L$}} at that layer, and $γ$.{}{}",
                  bounded ? remark : " This run has no bounds, so only what was measured is drawn.",
                  inputs.thinning_note()),
      {depth_panel(curves, bounded, label), rate_panel(curves, label)}};
}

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
      "0. (b) The share of $S$ that a layer leaves: the mean over the trajectories that took the step, with their "
      "interquartile band.",
      number_text(run.number("options.stop"), 2));
  if (has_bounds(layers)) {
    caption +=
        " Each bound is that of the covariance before the step, divided by its $S$, with its own mean and band. "
        "Theorem 1 bounds the mean for rotations from U($D$), and Theorem 2 for O($D$).";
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

std::string about_layers(const SavedRun& run) {
  const Group group = group_named(run.text("options.group")).value_or(Group::kOrthogonal);
  const double candidates = run.number_or_nan("options.best_of");
  return fmt::format("A layer rotates the covariance{}{}, and then {}.",
                     is_isotropic(group) ? "" : fmt::format(" by a random {} matrix", name_of(group)),
                     candidates > 1 ? fmt::format(", the best of {} tried", count_text(candidates)) : "",
                     run.number_or_nan("options.active") == 0 ? "scales each coordinate to unit variance"
                                                              : "applies the best affine-linear coupling");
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
  if (const double target = run.number_or_nan("options.target_se"); !std::isnan(target)) {
    text += fmt::format(" The target of {} for the standard errors was {}.", number_text(target),
                        run.is_set("target_met") ? "met" : "missed");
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
       "standard normal. Each input is first divided by its mean eigenvalue. " +
           about_layers(run)},
      layer_table(run, layers, inputs.last_layer),
      {figure4(run, layers, inputs), theorem3_figure(inputs, is_haar(run))}};
  std::ranges::move(distribution_figures(run), std::back_inserter(page.figures));
  if (!run.is_set("s_over_all") && layers["count"].back() < layers["count"].front()) {
    warn(run.monitor(), page.paragraphs.emplace_back(correction_note(run)));
  }
  return page;
}

}  // namespace haarflow::figures
