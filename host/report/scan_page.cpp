// The page of a scan, with Figures 3, 6 and 7.
#include "host/report/page.hpp"

namespace haarflow::figures {
namespace {

struct ShapeName {
  std::string_view name;
  const char* formula;
};

constexpr std::array<ShapeName, 6> kShapeNames = {{{"x", "$x$"},
                                                   {"x2", "$x$^{2}"},
                                                   {"x5", "$x$^{5}"},
                                                   {"x8", "$x$^{8}"},
                                                   {"pole", "1 / (1.1 − $x$)"},
                                                   {"exp", "exp $x$"}}};

/// What is drawn of one shape.
struct Shape {
  Index scales = 0;  ///< In the file.
  Index dim = 0;
  std::vector<Point> nu;       ///< Against the index, from 1.
  std::vector<double> scale;   ///< Of each row that is drawn.
  std::vector<Series> ratios;  ///< O(D), U(D), and the three bounds, against S.
};

/// By their place in kShapeNames.
using Shapes = std::map<std::size_t, Shape>;

std::size_t shape_of(const SavedCsv& csv) {
  const auto* found = std::ranges::find(kShapeNames, csv.text("shape"), &ShapeName::name);
  if (found == kShapeNames.end()) csv.refuse("names an unknown shape");
  return found - kShapeNames.begin();
}

Thinning thinning_of(const SavedRun& run, std::string_view key) {
  return Thinning(static_cast<Index>(std::clamp(run.number(key), 1.0, 1e9)));
}

Shapes read_shapes(const SavedRun& run) {
  const Thinning scales = thinning_of(run, "options.scales");
  const Thinning indices = thinning_of(run, "options.dim");
  Shapes shapes;
  SavedCsv csv(run, "scan.csv");
  while (csv.next()) {
    Shape& shape = shapes[shape_of(csv)];
    if (shape.scales == scales.count) csv.refuse("is one more than the run's scales");
    if (!scales.keeps(shape.scales++)) continue;
    if (shape.ratios.empty()) {
      shape.ratios = {{"measured, O($D$)", kMeasuredPen}, {"measured, U($D$)", {kOrange, Stroke::kSolid, 1.1}}};
      for (const BoundStyle& bound : kBoundStyles) shape.ratios.push_back({bound.label, bound.pen});
    }
    const double s = csv.number("s");
    shape.scale.push_back(csv.number("scale"));
    shape.ratios[0].points.push_back({s, csv.number("ratio_mean"), csv.number("ratio_q25"), csv.number("ratio_q75")});
    shape.ratios[1].points.push_back({s, csv.number("ratio_unitary_mean")});
    for (std::size_t k = 0; k < kBoundStyles.size(); ++k) {
      shape.ratios[2 + k].points.push_back({s, csv.number(kBoundStyles[k].column)});
    }
  }
  const double spectra = run.number("spectra");
  if (shapes.empty() || static_cast<double>(std::ssize(shapes) * scales.count) != spectra ||
      std::ranges::any_of(shapes, [&](const auto& entry) { return entry.second.scales != scales.count; })) {
    run.refuse("scan.csv", fmt::format("does not hold the run's {} spectra", spectra));
  }

  for (SavedCsv profiles(run, "shapes.csv"); profiles.next();) {
    const auto found = shapes.find(shape_of(profiles));
    if (found == shapes.end() || found->second.dim == indices.count) profiles.refuse("is not of this run");
    Shape& shape = found->second;
    if (!indices.keeps(shape.dim++)) continue;
    shape.nu.push_back({static_cast<double>(shape.dim), profiles.number("nu")});
  }
  if (std::ranges::any_of(shapes, [&](const auto& entry) { return entry.second.dim != indices.count; })) {
    run.refuse("shapes.csv", fmt::format("does not hold {} values of each shape", indices.count));
  }
  return shapes;
}

std::string title_of(std::size_t shape) { return fmt::format("$μ$($x$) = {}", kShapeNames[shape].formula); }

Panel ratio_panel(const Shapes::value_type& shape) {
  return {title_of(shape.first), Axis{"initial $S$_{0} (nats)", Scale::kLog}, Axis{"$S$_{1} / $S$_{0}"},
          shape.second.ratios};
}

/// Even steps of colour from 0.001 to 0.999 of the scale at which a spectrum is singular, finest at both ends.
Pen scale_pen(double share) {
  return {gradient(0.5 + std::log(share / (1 - share)) / (2 * std::log(999.0))), Stroke::kSolid, 0.8};
}

Panel spectra_panel(const Shapes::value_type& entry) {
  const auto& [name, shape] = entry;
  Panel panel = {title_of(name), Axis{"index $i$", Scale::kWhole}, Axis{"eigenvalue $λ$_{$i$}", Scale::kLog}};
  for (const double share : {0.001, 0.1, 0.5, 0.9, 0.99, 0.999}) {
    panel.series.push_back({fmt::format("{} $s$_{{max}}", share), scale_pen(share)});
  }
  for (auto scale = shape.scale.rbegin(); scale != shape.scale.rend(); ++scale) {
    Series& series = panel.series.emplace_back(Series{"", scale_pen(*scale * (1 - shape.nu.front().y)), shape.nu});
    for (Point& point : series.points) point.y = (point.y - 1) * *scale + 1;
  }
  return panel;
}

/// Two shapes that differ much: x² and x⁸, or else the first and the last.
std::vector<Panel> example_panels(const Shapes& shapes) {
  if (shapes.contains(1) && shapes.contains(3)) return {ratio_panel(*shapes.find(1)), ratio_panel(*shapes.find(3))};
  if (shapes.size() == 1) return {ratio_panel(*shapes.begin())};
  return {ratio_panel(*shapes.begin()), ratio_panel(*shapes.rbegin())};
}

Table ends_table(const Shapes& shapes) {
  Table table = {
      "The flattest and the steepest spectrum of each shape, from scan.csv. Means and bounds are shares of "
      "$S$_{0}.",
      {"shape $μ$($x$)", "scale $s$", "$S$_{0}"}};
  for (const Series& series : shapes.begin()->second.ratios) table.header.push_back(series.label);
  for (const auto& [name, shape] : shapes) {
    for (std::size_t k = 0; k < shape.scale.size(); ++k) {
      if (k != 0 && k != shape.scale.size() - 1) continue;
      auto& row = table.rows.emplace_back(std::vector<std::string>{
          kShapeNames[name].formula, number_text(shape.scale[k]), number_text(shape.ratios[0].points[k].x)});
      for (const Series& series : shape.ratios) row.push_back(fixed_text(series.points[k].y, 4));
    }
  }
  return table;
}

}  // namespace

Page scan_page(const SavedRun& run) {
  const Shapes shapes = read_shapes(run);
  const std::string rotations = counted(run.number("options.rotations"), "rotation", "rotations");
  const std::string scales_note = thinning_of(run, "options.scales").note("scales");
  Figure figure3 = {
      "figure3",
      "Figure 3: one block against the bounds",
      fmt::format("The share of $S$ that one block leaves, against $S$ before it: the mean over {} from "
                  "O($D$) with their interquartile band, and the mean over as many from U($D$). Theorem 1 "
                  "bounds the mean on U($D$), and Theorem 2 that on O($D$). The same rotations serve "
                  "every scale, so the sampling error shifts a whole curve.{}",
                  rotations, scales_note),
      example_panels(shapes),
      true,
      true};
  Figure figure6 = {"figure6",
                    "Figure 6: the spectra",
                    fmt::format("One line for each scale $s$: $λ$ = 1 + $s$ ($ν$ − 1), where $ν$ is the shape $μ$ at "
                                "$D$ even steps from 0 to 1, divided by its mean. At $s$_{{max}} = 1 / (1 − min $ν$) "
                                "the spectrum would be singular.{}{}",
                                scales_note, thinning_of(run, "options.dim").note("eigenvalues")),
                    {},
                    true,
                    true};
  Figure figure7 = {
      "figure7", "Figure 7: every shape", "As Figure 3, for each shape of the run." + scales_note, {}, true, true};
  for (const auto& shape : shapes) {
    figure6.panels.push_back(spectra_panel(shape));
    figure7.panels.push_back(ratio_panel(shape));
  }

  std::string answer = fmt::format(
      "This run applied one block, a random rotation and then the best affine-linear coupling, to {} of dimension {}, "
      "with {} from each of O($D$) and U($D$).",
      counted(run.number("spectra"), "spectrum", "spectra"), count_text(run.number("options.dim")), rotations);
  if (const double failed = run.number("failed"); failed > 0) {
    answer += fmt::format(" {} broke down, and the means are over the others.", counted(failed, "block", "blocks"));
  }
  return {"Whitening by one coupling block",
          {answer,
           "The non-Standardness $S$ is the Kullback–Leibler divergence, in nats, from a normal distribution with the "
           "given spectrum to the standard normal. It is $S$_{0} before the block, and $S$_{1} after it."},
          ends_table(shapes),
          {std::move(figure3), std::move(figure6), std::move(figure7)}};
}

}  // namespace haarflow::figures
