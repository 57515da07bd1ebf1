// That a figure shows the run's own numbers, at any size.
#include "host/report/figure.hpp"
#include "host/report/page.hpp"
#include "host/report/plot.hpp"
#include "tests/report/fixture.hpp"

namespace haarflow::figures {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Figures : public test::RunFixture {
 protected:
  Page page(Page (*make)(const SavedRun&)) { return make(SavedRun(path(), read("run.json"), monitor)); }

  /// Those with points, and with that label if one is given.
  static std::vector<Series> curves(const Panel& panel, std::string_view label = {}) {
    std::vector<Series> found = panel.series;
    std::erase_if(found, [&](const Series& series) {
      return series.points.empty() || (!label.empty() && series.label != label);
    });
    return found;
  }

  static std::vector<double> at(const Panel& panel, std::string_view label, std::size_t index) {
    const Point point = curves(panel, label).at(0).points.at(index);
    if (std::isnan(point.low)) return {point.x, point.y};
    return {point.x, point.y, point.low, point.high};
  }

  /// A sweep in which the mean S of input i at layer l is (i + 1) / (l + 1), and Theorem 3 gives (i + 1) / √(l + 1).
  /// One of an input's two trajectories stops at layer `whole`, and the other at `last`.
  void made_up_sweep(Index inputs, Index layers, Index whole, Index last) {
    RunFolder run("sweep", output(), {});
    std::string header = "layer,count,s_mean,ratio_se";
    for (const char* name : {"ratio", "unitary", "var_max", "loss_only"})
      header += fmt::format(",{0}_mean,{0}_q25,{0}_q75", name);
    CsvWriter layers_csv(run.add("layers.csv"), header);
    CsvWriter inputs_csv(run.add("inputs.csv"), "input,label,layer,count,s_mean,s_se,theorem3");
    const auto count = [&](Index l) { return Index{l <= whole ? 2 : l <= last ? 1 : 0}; };
    for (Index l = 0; l <= layers; ++l) {
      layers_csv.row(l, inputs * count(l), 1.0, 0.1, 0.4, 0.39, 0.41, 0.5, 0.49, 0.51, 0.6, 0.59, 0.61, 0.7, 0.69,
                     0.71);
    }
    for (Index i = 0; i < inputs; ++i) {
      for (Index l = 0; l <= layers; ++l) {
        inputs_csv.row(i, "made up", l, count(l), (i + 1.0) / (l + 1), 0.0, (i + 1) / std::sqrt(l + 1));
      }
    }
    layers_csv.flush();
    inputs_csv.flush();
    run.commit({.options = {{"layers", layers}, {"stop", 1e-9}},
                .backend = "",
                .device = "",
                .inputs = {},
                .results = {{"dim", 4.0}, {"failed", 0.0}, {"s_over_all", true}, {"limiting_ratio", 0.2}}});
  }
};

TEST_F(Figures, OfASweepShowItsNumbers) {
  const SweepResult result = small_sweep().result;
  const Figure figure = page(sweep_page).figures.at(0);
  const LayerStatistics& layer = result.layers[2];
  EXPECT_THAT(at(figure.panels[0], "input 1", 2), ElementsAre(2, layer.inputs[1].s_mean));
  EXPECT_THAT(at(figure.panels[1], "measured", 1), ElementsAre(2, layer.ratio.mean, layer.ratio.q25, layer.ratio.q75));
  EXPECT_EQ(figure.panels[1].levels.at(0).y, result.limiting_ratio);
}

TEST_F(Figures, OfAScanShowItsNumbersAndItsSpectra) {
  const ScanResult result =
      write_scan(device, {.shape = {"x", "pole"}, .dim = 5, .scales = 6, .rotations = 4}, output(false), monitor)
          .result;
  EXPECT_EQ(warnings, "");
  EXPECT_EQ(contents().size(), 13U);
  const std::vector<Figure> figures = page(scan_page).figures;
  for (Index k = 0; k < 6; ++k) {
    const ScanRow& row = result.rows[6 + k];
    const Panel& ratios = figures.at(2).panels.at(1);
    EXPECT_THAT(at(ratios, "measured, O($D$)", k), ElementsAre(row.s, row.ratio_mean, row.ratio_q25, row.ratio_q75));
    EXPECT_THAT(at(ratios, "measured, U($D$)", k), ElementsAre(row.s, row.ratio_unitary_mean));
    EXPECT_THAT(at(ratios, "Theorem 1, U($D$)", k), ElementsAre(row.s, row.unitary));
    EXPECT_THAT(at(ratios, "Theorem 2, var-max", k), ElementsAre(row.s, row.var_max));
    EXPECT_THAT(at(ratios, "Theorem 2, loss only", k), ElementsAre(row.s, row.loss_only));
    const Series spectrum = curves(figures.at(1).panels.at(1)).at(5 - k);
    for (Index i = 0; i < 5; ++i) EXPECT_EQ(spectrum.points.at(i).y, result.spectra.values[(6 + k) * 5 + i]);
  }
}

TEST_F(Figures, OfAnAnalysisShowItsNumbers) {
  small_analysis(true);
  const Figure figure = page(analyze_page).figures.at(0);
  EXPECT_THAT(at(figure.panels[0], "median, quartiles", 2), ElementsAre(2, 0.225, 0.2, 0.275));
  EXPECT_THAT(at(figure.panels[0], "Theorem 3", 2), ElementsAre(2, 0.5));
  EXPECT_THAT(at(figure.panels[1], "", 3), ElementsAre(2, 0));  // The step up is at 2 blocks, not before.
  EXPECT_THAT(at(figure.panels[1], "", 4), ElementsAre(2, 2 / 3.0));
}

TEST_F(Figures, ThinManyLayersAndKeepWhereTrajectoriesStop) {
  made_up_sweep(2, 10'000, 5003, 7001);
  const std::vector<Figure> figures = page(sweep_page).figures;
  const std::vector<Point> points = curves(figures[0].panels[0], "input 1").at(0).points;
  EXPECT_LE(points.size(), 290U);
  EXPECT_EQ(points.back().x, 7001);
  for (const Point& point : points) EXPECT_EQ(point.y, 2 / (point.x + 1));
  EXPECT_THAT(figures[0].caption, HasSubstr("After the first 32 layers, one in 28 is drawn"));
  EXPECT_THAT(at(figures[0].panels[1], "Theorem 2, var-max", 0), ElementsAre(1, 0.6, 0.59, 0.61));
  // Past the first stop, the mean is no longer the one that Theorem 3 bounds.
  EXPECT_EQ(curves(figures[1].panels[0], "input 1").at(0).points.back().x, 5003);
  EXPECT_THAT(at(figures[1].panels[1], "measured", 1),
              ElementsAre(2, ::testing::DoubleEq(std::pow(5004, -1.0 / 5003))));
  EXPECT_THAT(at(figures[1].panels[1], "Theorem 3, $γ$", 1), ElementsAre(2, 1 / std::sqrt(2)));
}

TEST_F(Figures, ThinManyInputs) {
  made_up_sweep(20'000, 2, 2, 2);
  const Figure figure = page(sweep_page).figures.at(0);
  EXPECT_THAT(figure.caption, HasSubstr("inputs, one in 32 is drawn"));
  EXPECT_EQ(curves(figure.panels[0]).size(), 625U);
  for (const Series& curve : curves(figure.panels[0])) EXPECT_EQ(std::fmod(curve.points[0].y, 32), 1);
}

TEST_F(Figures, AreDrawnForRunsThatShowLittle) {
  const auto figure4 = [&](const std::vector<double>& spectrum, const SweepOptions& options) {
    write_sweep(device, Inputs::from_spectra(spectrum, std::ssize(spectrum)), options, output());
    report(path());
    return read("figure4.svg");
  };
  EXPECT_THAT(figure4({1, 1, 1}, {}), HasSubstr("no trajectory took a step"));
  EXPECT_THAT(figure4({1, 4}, {.layers = 1, .rotations = 1}), HasSubstr("measured"));
  EXPECT_THAT(figure4({1, 4, 9}, {.group = Group::kPermutation}), ::testing::Not(HasSubstr("limit,")));
}

TEST(PlotScript, HoldsThePlacesOfThePointsAndBreaksAtGaps) {
  const Series series = {"", {}, {{0, 100}, {1, 0.001}, {2, kNone}, {3, 10}}};
  const Figure figure = {"name", "", "", {{"", {"", Scale::kWhole}, {"", Scale::kLog}, {series}}}};
  EXPECT_THAT(plot_script(figure, Format::kSvg),
              AllOf(HasSubstr("\n0 2\n1 -3\n\nEND\n$data1 << END\n3 1\n"), HasSubstr("'10^{−3}' -3 0")));
}

TEST(Rulers, HoldTheirValuesAndLabelThemTruly) {
  for (const Scale scale : {Scale::kLinear, Scale::kWhole, Scale::kLog}) {
    for (const auto& [low, high] : std::vector<std::pair<double, double>>{
             {0, 0}, {1, 1}, {0, 1e-30}, {0.47, 0.471}, {0.4, 1}, {0, 9000}, {1e-24, 800}}) {
      Extent extent;
      for (const double value : {low, high, kNone, HUGE_VAL}) extent.include(value);
      const Ruler ruler(scale, extent, 7);
      SCOPED_TRACE(fmt::format("{} to {}, scale {}", low, high, static_cast<int>(scale)));
      EXPECT_LT(ruler.low, ruler.place(low));
      EXPECT_GT(ruler.high, ruler.place(high));
      int labels = 0;
      for (auto [place, label] : ruler.ticks) {
        if (label.empty()) continue;
        ++labels;
        if (const auto minus = label.find("−"); minus != std::string::npos) label.replace(minus, 3, "-");
        if (label.starts_with("10^{")) label.replace(0, 4, "1e");
        EXPECT_NEAR(ruler.place(std::stod(label)), place, 1e-12) << label;
      }
      EXPECT_THAT(labels, AllOf(::testing::Ge(2), ::testing::Le(9)));
    }
  }
}

TEST(Notation, BecomesMarkupAndNothingElseDoes) {
  EXPECT_EQ(to_html("$S$_{$L$} < 10^{2}"), "<i>S</i><sub><i>L</i></sub> &#60; 10<sup>2</sup>");
  EXPECT_EQ(to_gnuplot("$S$_{0}'\n`a` @b \"\\"), "'{/:Italic S}_{0}a b '");
  EXPECT_EQ(number_text(9.996e-5), "1.00\u00A0×\u00A010^{−4}");
  EXPECT_EQ(number_text(-0.09996), "−0.100");
  EXPECT_EQ(count_text(1234567), "1\u00A0234\u00A0567");
}

}  // namespace
}  // namespace haarflow::figures
