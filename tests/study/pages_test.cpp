// That the figures of a study and of a training run show the folder's numbers.
#include "host/report/page.hpp"
#include "host/report/plot.hpp"
#include "tests/report/fixture.hpp"

namespace haarflow::figures {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

class FlowPages : public test::RunFixture {
 protected:
  void save(const char* command, const char* file, const std::string& text, const RecordFields& results) {
    RunFolder run(command, output(), {});
    run.add(file).append(text);
    run.commit({.options = {{"noise", 0.1}}, .backend = "", .device = "", .inputs = {}, .results = results});
  }
  Page page(Page (*make)(const SavedRun&)) { return make(SavedRun(path(), read("run.json"), monitor)); }

  static const std::vector<Point>& points(const Panel& panel, std::string_view label) {
    return panel.series.at(std::ranges::find(panel.series, label, &Series::label) - panel.series.begin()).points;
  }
  static void expect_point(const Point& point, const std::vector<double>& expected) {
    EXPECT_THAT((std::vector{point.x, point.y, point.low, point.high}), Pointwise(DoubleNear(1e-12), expected));
  }
};

TEST_F(FlowPages, SetEachBoundBesideTheNextDepth) {
  save("flow study", "study.csv",
       "depth,run,loss,s,g_plus_entropy,next_bound,coupling\n"
       "1,0,0.3,90,110,40,affine\n1,1,0.3,100,120,50,affine\n1,2,0.3,110,130,60,affine\n"
       "2,0,0.2,1,102,5,affine\n2,1,,,,,affine\n2,2,0.2,1,104,5,affine\n2,3,0.2,28,106,5,affine\n"
       "4,0,0.1,7,100,3,affine\n",
       {{"networks", 8.0}, {"diverged", 1.0}, {"test_rows", 1000.0}, {"s_floor", 0.5}});
  const Page found = page(study_page);
  const std::vector<Panel>& panels = found.figures.at(0).panels;
  expect_point(points(panels[0], "$S$, measured").at(0), {1, 100, 90, 110});
  expect_point(points(panels[0], "$S$, measured").at(1), {2, 10, 1, 10 + std::sqrt(243)});  // A log axis has no -5.6.
  const std::vector<Point>& bounds = points(panels[0], "Theorem 1, from $L$ − 1");
  expect_point(bounds.at(1), {2, 50, 40, 60});
  EXPECT_TRUE(std::isnan(bounds.at(0).y) && std::isnan(bounds.at(2).y));
  EXPECT_EQ(panels[0].levels.at(0).y, 0.5);
  expect_point(points(panels[1], "non-Gaussianity $G$").at(1), {2, 4, 2, 6});
  expect_point(points(panels[1], "$S$ + $G$").at(0), {1, 120, 100, 140});
  EXPECT_THAT(found.paragraphs.at(0), HasSubstr("100 nats at depth 1, and 7.00 nats at depth 4"));
  report(path());
  EXPECT_THAT(read("figure1.svg"), HasSubstr("sampling floor"));

  edit("study.csv", "4,0,0.1,7,100,3,affine\n", "");
  EXPECT_THROW(report(path()), InvalidArgument);
}

TEST_F(FlowPages, GiveEachCouplingItsOwnBoundsAndAllOneOriginOfG) {
  save("flow study", "study.csv",
       "depth,run,loss,s,g_plus_entropy,next_bound,coupling\n"
       "1,0,0.5,90,110,40,affine\n2,0,0.4,30,108,9,affine\n3,0,0.1,5,107,2,affine\n"
       "1,0,0.5,80,103,35,rq-spline\n2,0,0.3,36,100,8,rq-spline\n",
       {{"networks", 5.0}, {"diverged", 0.0}, {"test_rows", 1000.0}, {"s_floor", 0.5}});
  const Page found = page(study_page);
  const std::vector<Panel>& s = found.figures.at(0).panels;
  const std::vector<Panel>& g = found.figures.at(1).panels;
  EXPECT_EQ(s.at(1).title, "rq-spline");
  EXPECT_EQ(points(s[0], "Theorem 1, from $L$ − 1").at(1).y, 40);
  EXPECT_EQ(points(s[1], "Theorem 1, from $L$ − 1").at(1).y, 35);
  EXPECT_EQ(points(s[1], "$S$, measured").at(1).y, 36);
  EXPECT_EQ(points(g.at(0), "non-Gaussianity $G$").at(1).y, 8);
  EXPECT_EQ(points(g.at(0), "$G$ of the other couplings").at(0).y, 3);
  EXPECT_THAT(found.paragraphs.at(0), HasSubstr("At depth 2, rq-spline has the lowest loss"));
  EXPECT_THAT(found.paragraphs.at(0), HasSubstr("2 of the 3 points"));
  report(path());
  EXPECT_THAT(read("figure1-g.svg"), HasSubstr("rq-spline"));

  edit("study.csv", "rq-spline", "<b>mine</b>");
  EXPECT_THROW(report(path()), InvalidArgument);
}

TEST_F(FlowPages, MarkAnSThatWouldFlattenEveryPanel) {
  save("flow study", "study.csv",
       "depth,run,loss,s,g_plus_entropy,next_bound,coupling\n"
       "1,0,0.5,30,110,14,affine\n2,0,0.4,9,108,4,affine\n1,0,0.5,20,103,12,sos\n2,0,0.3,1e5,109,80,sos\n",
       {{"networks", 4.0}, {"diverged", 0.0}, {"test_rows", 1000.0}, {"s_floor", 0.5}});
  const Page found = page(study_page);
  const std::vector<Panel>& s = found.figures.at(0).panels;
  EXPECT_EQ(s.at(0).series.size(), 2U);
  EXPECT_TRUE(std::isnan(points(s.at(1), "$S$, measured").at(1).y));
  EXPECT_EQ(points(s[1], "off the scale").at(0).y, 4 * 30);
  EXPECT_THAT(found.table.rows.at(3).at(4), HasSubstr("100"));
}

TEST_F(FlowPages, AverageALongHistoryAndKeepTheAxisUseful) {
  std::string text = "step,epoch,loss,validation_loss,lr\n";
  for (int step = 1; step <= 100'000; ++step) {
    const char* held_out = step == 1000   ? "0.25"
                           : step == 1010 ? "0.4"
                           : step == 5000 ? "3e9"
                           : step == 9000 ? "inf"
                                          : "";
    text += fmt::format("{},1,{},{},0.003\n", step, -step / 1e5, held_out);
  }
  save("flow train", "history.csv", text, {{"kept_step", 1000.0}, {"validation_loss", 0.25}, {"gaussian_loss", 0.5}});
  const Figure figure = page(train_page).figures.at(0);
  const Panel& panel = figure.panels.at(0);
  EXPECT_THAT(figure.caption, HasSubstr("the mean of 256 steps"));
  const std::vector<Point>& training = points(panel, "training");
  ASSERT_EQ(training.size(), 391U);
  EXPECT_EQ(training.front().x, 128.5);
  for (const Point& point : training) EXPECT_NEAR(point.y, -point.x / 1e5, 1e-12);
  EXPECT_EQ(points(panel, "held out").at(0).y, 0.25);
  EXPECT_EQ(points(panel, "off the scale").size(), 2U);
  EXPECT_EQ(panel.levels.at(0).y, 0.5);
  for (const Series& series : panel.series) {
    for (const Point& point : series.points) EXPECT_FALSE(point.y > 1) << series.label;
  }
}

TEST_F(FlowPages, AreDrawnForARunWithoutStepsOrResults) {
  save("flow train", "history.csv", "step,epoch,loss,validation_loss,lr\n", {{"steps", RecordValue()}});
  report(path());
  EXPECT_THAT(read("loss.svg"), HasSubstr("nothing to show"));
}

TEST_F(FlowPages, RefuseADamagedHistory) {
  save("flow train", "history.csv", "step,epoch\n1,x\n", {{"steps", RecordValue()}});
  EXPECT_THROW(report(path()), InvalidArgument);
}

TEST(Galleries, ReachGnuplotAsWholeNumbersWithTheFirstRowOnTop) {
  const std::string script =
      gallery_script({{{"", 2, 3, {1, -0.25, kNone, 1e300, -INFINITY, 0}}}, Palette::kDiverging}, Format::kPng);
  EXPECT_THAT(script, HasSubstr("\n127 -32 0\n127 -127 0\nEND\n"));
  EXPECT_THAT(script, HasSubstr("set yrange [1.5:-0.5]"));
}

}  // namespace
}  // namespace haarflow::figures
