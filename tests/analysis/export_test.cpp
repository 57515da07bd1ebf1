// The exported blocks, read back and applied to the samples themselves.
#include <gmock/gmock.h>

#include "haarflow/analyze.hpp"
#include "tests/analysis/support.hpp"
#include "tests/inputs/fixture.hpp"
#include "tests/support/backends.hpp"

namespace haarflow::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using Arrays = std::map<std::string, StoredArray>;

/// x <- matrix[l] x + offset[l], rounded to double after each block.
Rows apply_blocks(const Arrays& arrays, const Rows& samples) {
  const Rows offsets = arrays.at("offset").matrix(0);
  Rows x;
  for (const Row& sample : samples) {
    Row& kept = x.emplace_back();
    for (const Number& column : arrays.at("columns").values) {
      kept.push_back(sample.at(std::lround(column.real())) / arrays.at("divisor").values.at(0));
    }
  }
  for (Index layer = 0; layer < std::ssize(offsets); ++layer) {
    const Rows matrix = arrays.at("matrix").matrix(layer);
    for (Row& row : x) {
      Row next = offsets[layer];
      for (std::size_t i = 0; i < row.size(); ++i) {
        for (std::size_t j = 0; j < row.size(); ++j) next[i] += matrix[i][j] * row[j];
        next[i] = std::complex<double>(next[i]);
      }
      row = next;
    }
  }
  return x;
}

long double distance(const Rows& a, const Rows& b) {
  long double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < a[i].size(); ++j) squares += std::norm(a[i][j] - b.at(i).at(j));
  }
  return std::sqrt(squares);
}

struct Exported {
  Analysis analysis;
  Arrays arrays;
};

Exported run_export(Device& device, const Inputs& inputs, const AnalyzeOptions& options, const Monitor& monitor) {
  const TemporaryFolder folder;
  const fs::path file = folder.path() / "run" / "blocks.npz";
  Analysis analysis =
      write_analysis(device, inputs, options, {.out = file.parent_path(), .no_figures = true}, file, monitor).result;
  return {std::move(analysis), read_npz(file)};
}

/// The samples end at the S of the sweep's best trajectory.
void expect_whitened(const Exported& exported, const Rows& samples, double tolerance = 1e-12) {
  const auto& [analysis, arrays] = exported;
  const Index blocks = analysis.blocks.fewest.value();
  EXPECT_THAT(arrays.at("matrix").shape, ElementsAre(std::max<Index>(blocks, 1), analysis.dim, analysis.dim));
  const double s = split_of(apply_blocks(arrays, samples)).total();
  EXPECT_LE(s, analysis.target);
  EXPECT_NEAR(s, analysis.layers.at(blocks).s_min, tolerance);
  EXPECT_NEAR(s, arrays.at("s").values.at(blocks).real(), tolerance);
}

class ExportedBlocks : public haarflow::testing::OnEveryBackend {};
INSTANTIATE_TEST_SUITE_P(Backends, ExportedBlocks, ::testing::ValuesIn(haarflow::testing::every_backend()),
                         ::testing::PrintToStringParamName());

TEST_P(ExportedBlocks, WhitenTheDataInEveryGroup) {
  const TemporaryFolder folder;
  const Rows samples = in_units(correlated(200, 7, 1), {30, 0.1}, {5, 0, -40});
  const Inputs inputs = Inputs::read_data(device(), folder.write("x.npy", npy_of(samples)));
  for (const Group group : {Group::kOrthogonal, Group::kUnitary, Group::kSpecialOrthogonal, Group::kPermutation}) {
    for (const bool no_actnorm : {false, true}) {
      SCOPED_TRACE(name_of(group));
      const AnalyzeOptions options = {.target = 1e-3,
                                      .rotations = 5,
                                      .active = no_actnorm ? 5 : 3,
                                      .group = group,
                                      .no_actnorm = no_actnorm,
                                      .seed = 9};
      const Exported exported = run_export(device(), inputs, options, {});
      EXPECT_GT(exported.analysis.blocks.fewest, 2);
      EXPECT_EQ(exported.arrays.at("matrix").type, group == Group::kUnitary ? "<c16" : "<f8");
      expect_whitened(exported, samples);
    }
  }
}

class Export : public WithFiles {
 protected:
  Exported from_file(const std::string& bytes, const AnalyzeOptions& options = {}, const FileOptions& reading = {}) {
    return run_export(device, Inputs::read_data(device, file(bytes), reading), options, monitor);
  }

  Device device{{.backend = "cpu", .threads = 2}};
};

TEST_F(Export, HoldsThePartsOfEachBlockAndTheirProduct) {
  const Rows samples = in_units(correlated(300, 5, 2), {3, 0.5}, {1, 2});
  const auto [analysis, arrays] = from_file(npy_of(samples));
  const Index blocks = *analysis.blocks.fewest;
  EXPECT_THAT(arrays.at("T").shape, ElementsAre(blocks, 2, 3));
  EXPECT_EQ(arrays.at("columns").type, "<i8");

  Rows front(5, Row(5));
  for (int j = 0; j < 5; ++j) front[j][j] = arrays.at("scale").values[j];
  Rows product = front;
  Number log_det = 0;
  for (Index layer = 0; layer < blocks; ++layer) {
    Rows coupling = arrays.at("R").matrix(layer);
    for (Row& row : coupling) row.resize(5);
    for (int i = 0; i < 2; ++i) {
      Row& row = coupling.emplace_back(arrays.at("T").matrix(layer)[i]);
      for (int j = 0; j < 2; ++j) row.push_back(arrays.at("S_a").matrix(layer)[i][j]);
    }
    const Rows block = times(coupling, arrays.at("Q").matrix(layer));
    EXPECT_LT(distance(arrays.at("matrix").matrix(layer), layer == 0 ? times(block, front) : block), 1e-14);
    product = times(block, product);
    log_det += arrays.at("log_det").values.at(layer);
  }
  EXPECT_LT(distance(arrays.at("whitener").matrix(0), product), 1e-13);
  // S = (|m|² + tr Σ - D - log det Σ) / 2, and the blocks add 2 log_det to log det Σ.
  const Split before = split_of(samples);
  long double log_deviations = 0;
  for (const Number& scale : arrays.at("scale").values) log_deviations -= std::log(scale.real());
  EXPECT_NEAR(log_det.real(), before.correlation - log_deviations - analysis.layers[blocks].s_min, 1e-13);
}

TEST_F(Export, WhitensSingularDataOnTheColumnsThatItKeeps) {
  Rows samples = in_units(correlated(400, 7, 3), {}, {1, 2, 3, 4, 5, 6, 7});
  for (Row& row : samples) {
    row[1] = 4;
    row[4] = row[0] - 2.0L * row[3];
  }
  samples = in_units(samples, {});
  const Exported exported = from_file(npy_of(samples), {}, {.drop = {"3"}});
  EXPECT_THAT(exported.arrays.at("columns").values, ElementsAre(0.0L, 3.0L, 5.0L, 6.0L));
  expect_whitened(exported, samples);
}

TEST_F(Export, WhitensDataWithALargeMeanOrWildUnits) {
  const Rows rows = correlated(400, 6, 4);
  // An offset near 1e9 is stored to 1e-7, which S shows squared.
  const Rows shifted = in_units(rows, {}, {1e9, -3e8, 0, 1e9});
  expect_whitened(from_file(npy_of(shifted)), shifted, 1e-11);
  const Rows wild = in_units(rows, {1e5, 1e-5, 1, 1e3});
  expect_whitened(from_file(npy_of(wild)), wild);
  // Without an ActNorm the first rotation mixes the columns, and loses the root of the condition number: here 1e8
  // ulps. With 1e10 the sixth digit of S depends on the BLAS kernel, and the blocks must still reach the target.
  const Rows uneven = in_units(rows, {1e4, 1e-4, 1, 1e3});
  expect_whitened(from_file(npy_of(uneven), {.no_actnorm = true}), uneven, 1e-7);
  const auto [analysis, arrays] = from_file(npy_of(wild), {.no_actnorm = true});
  EXPECT_LE(split_of(apply_blocks(arrays, wild)).total(), analysis.target);
  EXPECT_NEAR(arrays.at("s").values.back().real(), analysis.layers.at(*analysis.blocks.fewest).s_min, 1e-8);
  const Rows wilder = in_units(rows, {1e150, 1e-150}, {1e151});
  expect_whitened(from_file(npy_of(wilder), {}, {.standardize = true}), wilder);
}

TEST_F(Export, HoldsOnlyTheScalingAtDepthZero) {
  for (const bool no_actnorm : {false, true}) {
    const Rows samples = in_units(noise(500, 3, 5), {50, no_actnorm ? 50 : 0.1, 50}, {7, 8, 9});
    const Exported exported = from_file(npy_of(samples), {.target = 0.05, .no_actnorm = no_actnorm});
    EXPECT_THAT(exported.arrays.at("Q").shape, ElementsAre(0, 3, 3));
    expect_whitened(exported, samples);
  }
}

TEST_F(Export, TakesBytesOfImagesDividedBy255) {
  Rows samples = correlated(300, 4, 6);
  std::string pixels;
  for (Row& row : samples) {
    for (Number& x : row) {
      x = std::round(128 + 10 * x.real());
      pixels += static_cast<char>(std::lround(x.real()));
    }
  }
  const Exported exported = from_file(idx({300, 2, 2}, pixels));
  EXPECT_TRUE(warned({"divided by 255"}));
  EXPECT_THAT(exported.arrays.at("divisor").values, ElementsAre(255.0L));
  EXPECT_NEAR(exported.analysis.s_mean, split_of(samples).mean / (255 * 255), 1e-14);
  expect_whitened(exported, samples);
}

TEST_F(Export, WhitensACovarianceOrASpectrum) {
  // The columns of L, times ±sqrt(D), are samples with mean 0 and covariance L L*.
  const auto samples_of = [](const Rows& columns) {
    Rows samples;
    for (const Row& column : columns) {
      for (const long double sign : {-1, 1}) {
        for (Number& x : samples.emplace_back(column)) x *= sign * std::sqrt(3.0L);
      }
    }
    return samples;
  };
  const auto check = [&](const Inputs& inputs, Group group, const Rows& columns) {
    expect_whitened(run_export(device, inputs, {.group = group}, {}), samples_of(columns));
  };
  check(Inputs::from_spectra(std::vector{1.0, 9.0, 100.0}, 3), Group::kOrthogonal, {{1, 0, 0}, {0, 3, 0}, {0, 0, 10}});
  check(Inputs::read_covariances(file("4 6 2\n6 10 4\n2 4 3\n"), {.standardize = true}), Group::kOrthogonal,
        {{2, 3, 1}, {0, 1, 1}, {0, 0, 1}});
  const std::vector<std::complex<double>> hermitian = {4, {0, -6}, 2, {0, 6}, 10, {1, 3}, 2, {1, -3}, 3};
  check(Inputs::from_covariances(hermitian, 3), Group::kUnitary, {{2, {0, 3}, 1}, {0, 1, 1}, {0, 0, 1}});
}

TEST_F(Export, WarnsWhereTheDataItselfMayMissTheTarget) {
  const Rows rows = correlated(400, 4, 7);
  from_file(npy_of(rows), {}, {.noise = 0.5});
  EXPECT_TRUE(warned({"--noise 0.5 added"}));
  from_file(npy_of(in_units(rows, {}, {4e15})));
  EXPECT_TRUE(warned({"may miss the target", "large mean"}));
  // The first block's own entries are rounded, by 1e-5 of the smallest deviation.
  const Inputs wild = Inputs::from_spectra(std::vector{1e10, 1e9, 1e8, 1e-10, 1e-11, 1e-12}, 6);
  run_export(device, wild, {.target = 1e-16, .no_actnorm = true}, monitor);
  EXPECT_THAT(std::exchange(warnings, {}), ::testing::Contains(::testing::HasSubstr("may miss the target")));
  EXPECT_TRUE(
      refuses([&] { from_file(npy_of(in_units(rows, {1e-310})), {}, {.standardize = true}); }, {"range of a double"}));
}

}  // namespace
}  // namespace haarflow::test
