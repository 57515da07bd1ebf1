#include "haarflow/scan.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "tests/reference/whitening.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/files.hpp"

namespace haarflow::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

HAARFLOW_BACKEND_SUITE(Scan);

Device cpu(int threads = 2) { return Device({.backend = "cpu", .threads = threads}); }

std::vector<double> spectrum_of(const ScanResult& result, Index row) {
  const Index dim = result.spectra.shape[1];
  return {result.spectra.values.begin() + row * dim, result.spectra.values.begin() + (row + 1) * dim};
}

std::vector<double> numbers_of(const ScanRow& row) {
  return {row.scale,     row.s,         row.ratio_mean,         row.ratio_se,
          row.ratio_q25, row.ratio_q75, row.ratio_unitary_mean, row.ratio_unitary_se,
          row.unitary,   row.var_max,   row.loss_only};
}

/// The mean, its standard error and the quartiles of six ratios, by the textbook step.
std::vector<double> textbook_statistics(const std::vector<double>& spectrum, Group group, const ScanOptions& options) {
  const reference::Matrix before = reference::Matrix::diagonal(spectrum);
  std::vector<double> ratios;
  double mean = 0;
  for (Index r = 0; r < 6; ++r) {
    const auto rotation = reference::haar(group, options.seed, {0, r, 0}, options.dim);
    ratios.push_back(reference::non_standardness(reference::step(before, rotation, *options.active)) /
                     reference::non_standardness(before));
    mean += ratios.back() / 6;
  }
  double squares = 0;
  for (const double ratio : ratios) squares += (ratio - mean) * (ratio - mean);
  std::ranges::sort(ratios);
  return {mean, std::sqrt(squares / 30), 0.75 * ratios[1] + 0.25 * ratios[2], 0.25 * ratios[3] + 0.75 * ratios[4]};
}

TEST_P(Scan, MatchesTheTextbookFormulas) {
  const ScanOptions options = {.shape = {"x5", "pole"}, .dim = 7, .scales = 6, .rotations = 6, .active = 2, .seed = 5};
  const ScanResult result = scan(device(), options);
  ASSERT_EQ(result.rows.size(), 12U);
  EXPECT_EQ(result.steps, 2 * 12 * 6);
  for (Index i = 0; i < 12; ++i) {
    const ScanRow& row = result.rows[i];
    const std::vector<double> spectrum = spectrum_of(result, i);
    const std::vector<double> real = textbook_statistics(spectrum, Group::kOrthogonal, options);
    const std::vector<double> complex = textbook_statistics(spectrum, Group::kUnitary, options);
    const double s = reference::non_standardness(reference::Matrix::diagonal(spectrum));
    double variance = 0;
    for (const double value : spectrum) variance += (value - 1) * (value - 1) / 7;
    const double var_max = s + std::log1p(-7.0 * 5 / (6 * 9) * variance / spectrum.back());
    EXPECT_TRUE(all_close<double>({row.s, row.ratio_mean, row.ratio_se, row.ratio_q25, row.ratio_q75,
                                   row.ratio_unitary_mean, row.ratio_unitary_se, row.var_max},
                                  {s, real[0], real[1], real[2], real[3], complex[0], complex[1], var_max / s},
                                  {.relative = 1e-9}))
        << "row " << i;
  }
}

TEST(ScanSpectra, AreThoseOfThePaper) {
  Device device = cpu();
  const ScanResult result = scan(device, {.dim = 3, .rotations = 1});
  const std::vector<std::pair<std::string, std::vector<double>>> shapes = {{"x", {0, 0.5, 1}},
                                                                           {"x2", {0, 0.25, 1}},
                                                                           {"x5", {0, 1.0 / 32, 1}},
                                                                           {"x8", {0, 1.0 / 256, 1}},
                                                                           {"pole", {1 / 1.1, 1 / 0.6, 10}},
                                                                           {"exp", {1, std::exp(0.5), std::exp(1)}}};
  ASSERT_EQ(result.rows.size(), 900U);
  for (Index i = 0; i < 900; ++i) {
    const auto& [name, mu] = shapes[i / 150];
    const auto k = static_cast<double>(i % 150);
    const double share = k < 50 ? 0.001 * std::pow(900, k / 49) : 0.9 + 0.099 * (k - 50) / 99;
    const double mean = (mu[0] + mu[1] + mu[2]) / 3;
    const double scale = share / (1 - mu[0] / mean);
    EXPECT_EQ(result.rows[i].shape, name);
    EXPECT_NEAR(result.rows[i].scale / scale, 1, 1e-13) << i;
    EXPECT_TRUE(all_close(spectrum_of(result, i),
                          {1 - share, 1 + scale * (mu[1] / mean - 1), 1 + scale * (mu[2] / mean - 1)},
                          {.absolute = 1e-13}))
        << i;
    EXPECT_TRUE(std::isnan(result.rows[i].ratio_se) && std::isnan(result.rows[i].ratio_unitary_se));
  }
}

TEST(ScanBounds, LieAboveTheMeansOfTheirGroups) {
  Device device = cpu();
  for (const auto& [dim, active, rotations] : {std::array<Index, 3>{48, 24, 100}, {9, 3, 1000}, {2, 1, 10}}) {
    const ScanResult result = scan(device, {.dim = dim, .scales = 9, .rotations = rotations, .active = active});
    ASSERT_EQ(result.rows.size(), 54U);
    for (const ScanRow& row : result.rows) {
      SCOPED_TRACE(::testing::Message() << row.shape << " at " << row.scale << ", D = " << dim);
      EXPECT_LE(row.ratio_unitary_mean, row.unitary + 3 * row.ratio_unitary_se);
      EXPECT_LE(row.ratio_mean, row.var_max + 3 * row.ratio_se);
      EXPECT_LE(row.var_max, row.loss_only);
      EXPECT_LE(row.loss_only, 1);
      if (dim != 48) continue;
      EXPECT_LT(row.unitary - row.ratio_unitary_mean, 0.1);  // Theorem 1 is nearly tight.
    }
  }
}

TEST(ScanRows, DependOnNeitherTheThreadsNorTheOtherShapes) {
  Device one = cpu(1);
  Device three = cpu(3);
  const ScanResult alone = scan(one, {.shape = {"exp"}, .dim = 6, .scales = 4, .rotations = 9});
  const ScanResult among = scan(three, {.shape = {"exp", "x", "exp"}, .dim = 6, .scales = 4, .rotations = 9});
  ASSERT_EQ(among.rows.size(), 8U);
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(same(numbers_of(among.rows[4 + i]), numbers_of(alone.rows[i])));
}

TEST(ScanOptionsCheck, NamesTheOption) {
  Device device = cpu();
  const std::vector<std::pair<ScanOptions, std::string>> cases = {
      {{.shape = {"x3"}}, "--shape is 'x3', but must be one of x, x2, x5, x8, pole, exp"},
      {{.dim = 1}, "--dim"},
      {{.dim = 8193}, "--dim"},
      {{.scales = 0}, "--scales"},
      {{.scales = Index{1} << 62}, "--scales"},
      {{.rotations = 0}, "--rotations"},
      {{.rotations = Index{1} << 62}, "--rotations"},
      {{.active = 48}, "--active"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { scan(device, bad.first); }, ThrowsMessage<InvalidArgument>(HasSubstr(bad.second)));
  }
}

TEST(ScanFolder, HoldsTheRowsExactly) {
  Device device = cpu();
  const test::TemporaryFolder folder;
  const ScanRun run = write_scan(device, {.dim = 5, .scales = 3, .rotations = 4}, {folder.path(), false, true});
  EXPECT_EQ(run.run_json, test::read_file(folder.path() / "run.json"));
  std::istringstream csv(test::read_file(folder.path() / "scan.csv"));
  std::string line;
  std::getline(csv, line);
  EXPECT_EQ(line,
            "shape,scale,s,ratio_mean,ratio_se,ratio_q25,ratio_q75,ratio_unitary_mean,ratio_unitary_se,unitary,var_max,"
            "loss_only");
  ASSERT_EQ(run.result.rows.size(), 18U);
  for (const ScanRow& row : run.result.rows) {
    std::getline(csv, line);
    std::istringstream cells(line);
    std::string cell;
    std::getline(cells, cell, ',');
    EXPECT_EQ(cell, row.shape);
    std::vector<double> numbers;
    while (std::getline(cells, cell, ',')) numbers.push_back(std::stod(cell));
    EXPECT_TRUE(same(numbers, numbers_of(row)));
  }
  EXPECT_FALSE(std::getline(csv, line));
}

TEST(ScanFolder, IsNotLeftByACancelledScan) {
  Device device = cpu();
  const test::TemporaryFolder folder;
  const Monitor halfway = {[](const Progress& progress) { return 2 * progress.done <= progress.total; }, {}};
  EXPECT_THROW(write_scan(device, {.dim = 5, .scales = 3}, {folder.path() / "run"}, halfway), Cancelled);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace haarflow::testing
