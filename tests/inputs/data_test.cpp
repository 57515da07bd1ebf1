// The covariance of a file of samples.
#include <sys/resource.h>

#include <cmath>
#include <random>

#include "host/data/inputs.hpp"
#include "tests/inputs/fixture.hpp"

namespace haarflow::test {
namespace {

using Columns = std::vector<Index>;

/// Correlated samples that drift, so that the blocks' means and magnitudes differ. They are multiples of 2^-10.
Values samples(Index rows, Index dim) {
  std::mt19937 random(3);
  Values x(rows * dim);
  for (Index i = 0; i < rows * dim; ++i) {
    const Index row = i / dim;
    x[i] = (random() % 2048 + row * row % (row + 7) * (i % 3) + row * (i % 2)) / 1024.0;
    if (i % dim > 0) x[i] += std::round(x[i - 1] * 512) / 1024;
  }
  return x;
}

Values columns_of(const Values& x, Index dim, const Columns& columns) {
  Values chosen;
  for (Index row = 0; row < std::ssize(x); row += dim) {
    for (const Index column : columns) chosen.push_back(x[row + column]);
  }
  return chosen;
}

/// By two passes in long double, with divisor n, and then divided by its mean eigenvalue.
Values textbook_covariance(const Values& x, Index dim, const FileOptions& options = {}) {
  const Index rows = std::ssize(x) / dim;
  std::vector<long double> mean(dim);
  std::vector<long double> a(dim * dim);
  for (Index i = 0; i < rows * dim; ++i) mean[i % dim] += x[i];
  for (long double& sum : mean) sum /= rows;
  for (const double* row = x.data(); row != x.data() + x.size(); row += dim) {
    for (Index i = 0; i < dim; ++i) {
      for (Index j = 0; j < dim; ++j) a[i * dim + j] += (row[i] - mean[i]) * (row[j] - mean[j]);
    }
  }
  Values result(dim * dim);
  double trace = 0;
  for (Index i = 0; i < dim; ++i) {
    for (Index j = 0; j < dim; ++j) {
      const long double unit = options.standardize ? std::sqrt(a[i * dim + i] * a[j * dim + j]) : rows;
      result[i * dim + j] = (unit > 0 ? a[i * dim + j] / unit : 0) + (i == j ? options.noise * options.noise : 0);
    }
    trace += result[i * dim + i];
  }
  for (double& value : result) value *= dim / trace;
  return result;
}

::testing::AssertionResult has_covariance(const Inputs& inputs, const Values& expected) {
  const Index dim = inputs.dim();
  const auto& l = std::get<Values>(inputs.parts().factors);
  if (l.size() != expected.size()) return ::testing::AssertionFailure() << "the dimension is " << dim;
  double log_det = 0;
  for (Index i = 0; i < dim; ++i) {
    log_det += 2 * std::log(l[i * dim + i]);
    for (Index j = 0; j <= i; ++j) {
      double value = 0;
      for (Index k = 0; k < dim; ++k) value += l[i * dim + k] * l[j * dim + k];
      if (!(std::abs(value - expected[i * dim + j]) <=
            1e-13 * std::sqrt(expected[i * dim + i] * expected[j * dim + j]))) {
        return ::testing::AssertionFailure() << i << ", " << j << " is " << value << ", not " << expected[i * dim + j];
      }
    }
  }
  if (std::abs(inputs.parts().s[0] + log_det / 2) <= 1e-13 * dim) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "S is " << inputs.parts().s[0] << ", not " << -log_det / 2;
}

class Data : public WithFiles {
 protected:
  Inputs read(const std::string& bytes, const FileOptions& options = {}) {
    return Inputs::read_data(device, file(bytes), options, monitor);
  }
  Inputs read(const Values& x, Index dim, const FileOptions& options = {}) {
    return read(npy({std::ssize(x) / dim, dim}, bytes_of(x)), options);
  }

  Device device{{.backend = "cpu", .threads = 2}};
};

TEST_F(Data, MatchesTheTextbookFormula) {
  for (const auto& [rows, dim] : {std::pair<Index, Index>{3, 2}, {2048, 3}, {2049, 3}, {7000, 5}, {600, 261}}) {
    const Values x = samples(rows, dim);
    for (const FileOptions& options : {FileOptions{}, FileOptions{false, 0.5}, FileOptions{true, 0.5}}) {
      EXPECT_TRUE(has_covariance(read(x, dim, options), textbook_covariance(x, dim, options))) << rows << " x " << dim;
    }
  }
  const Values x = samples(5000, 3);
  EXPECT_EQ(read(gzip(text_table(x, 3))).parts().s, read(x, 3).parts().s);
}

TEST_F(Data, DividesByTheNumberOfSamples) {
  // The variances are 1 and 4, and 2 and 5 with the noise.
  const Inputs inputs = read("1,2\n1,-2\n-1,2\n-1,-2\n", {.noise = 1});
  EXPECT_TRUE(has_covariance(inputs, {2 / 3.5, 0, 0, 5 / 3.5}));
  const RecordFields record = {{"data", (folder.path() / "sample.dat").string()},
                               {"standardize", false},
                               {"noise", 1.0},
                               {"delimiter", {}},
                               {"decimal", {}},
                               {"header", false},
                               {"no_header", false},
                               {"columns", std::vector<std::string>()},
                               {"drop", std::vector<std::string>()},
                               {"kept_columns", Columns{1, 2}}};
  EXPECT_TRUE(inputs.parts().options == record);
  EXPECT_EQ(read("1,2\n1,-2\n-1,2\n-1,-2\n", {.standardize = true}).parts().s[0], 0);
}

TEST_F(Data, IsStableAtAnyMeanAndMagnitude) {
  const Values x = samples(7000, 4);
  const auto changed = [&](double shift, double even_unit, double odd_unit) {
    Values y = x;
    for (std::size_t i = 0; i < y.size(); ++i) y[i] = (y[i] + shift) * (i % 2 == 0 ? even_unit : odd_unit);
    return y;
  };
  const Values expected = textbook_covariance(x, 4);
  for (const double shift : {1e9, -1e12}) EXPECT_TRUE(has_covariance(read(changed(shift, 1, 1), 4), expected));
  for (const double unit : {1e306, 1e-300}) {
    EXPECT_TRUE(has_covariance(read(changed(-9, unit, unit), 4), expected));
    EXPECT_TRUE(
        has_covariance(read(changed(0, unit, unit), 4, {.noise = unit}), textbook_covariance(x, 4, {.noise = 1})));
  }
  const Values mixed = changed(0, 1e300, 1e-300);
  EXPECT_TRUE(has_covariance(read(mixed, 4, {.standardize = true}), textbook_covariance(x, 4, {.standardize = true})));
  EXPECT_TRUE(refuses([&] { check_units(read(mixed, 4)); }, {"condition number", "--standardize"}));
  EXPECT_TRUE(refuses([&] { check_units(read(changed(0, 1, 1e13), 4)); }, {"condition number", "--standardize"}));
}

TEST_F(Data, ScalesOnlyImagesOfBytes) {
  std::mt19937 random(4);
  std::vector<std::uint8_t> pixels(50 * 6);
  for (std::uint8_t& pixel : pixels) pixel = random();
  const Values x(pixels.begin(), pixels.end());
  const Values as_images = textbook_covariance(x, 6, {.noise = 25.5});
  const Values as_given = textbook_covariance(x, 6, {.noise = 0.1});
  EXPECT_TRUE(has_covariance(read(idx({50, 2, 3}, bytes_of(pixels)), {.noise = 0.1}), as_images));
  EXPECT_TRUE(has_covariance(read(npy({50, 3, 2, 1}, bytes_of(pixels), {"|u1"}), {.noise = 0.1}), as_images));
  EXPECT_TRUE(has_covariance(read(npy({50, 6}, bytes_of(pixels), {"|u1"}), {.noise = 0.1}), as_given));
  EXPECT_TRUE(has_covariance(read(npy({50, 2, 3}, bytes_of(x)), {.noise = 0.1}), as_given));
}

TEST_F(Data, GivesTheSameBitsOnAnyNumberOfThreads) {
  const std::filesystem::path path = file(npy({900, 530}, bytes_of(samples(900, 530))));
  const Inputs two = Inputs::read_data(device, path);
  for (const int threads : {1, 3}) {
    Device other({.backend = "cpu", .threads = threads});
    const Inputs inputs = Inputs::read_data(other, path);
    EXPECT_TRUE(std::get<Values>(inputs.parts().factors) == std::get<Values>(two.parts().factors));
    EXPECT_EQ(inputs.parts().s, two.parts().s);
  }
}

TEST_F(Data, LosesTheColumnsThatMakeItSingular) {
  Values x = samples(5000, 5);
  for (std::size_t row = 0; row < x.size(); row += 5) {
    x[row + 2] = 0.3 * x[row] - 0.7 * x[row + 1];
    x[row + 4] = static_cast<float>(x[row + 3] / 3);
  }
  const Inputs reduced = read(x, 5);
  EXPECT_TRUE(warned({"sample.dat: ", "dependent column(s): column 3, column 5"}));
  EXPECT_EQ(reduced.parts().columns, (Columns{0, 1, 3}));
  EXPECT_TRUE(has_covariance(reduced, textbook_covariance(columns_of(x, 5, {0, 1, 3}), 3)));
  EXPECT_EQ(read("a,k,b\n1,7,2\n3,7,1\n8,7,0\n2,7,2\n").parts().columns, (Columns{0, 2}));
  EXPECT_TRUE(warned({"constant column(s): column 2 ('k')"}));
  EXPECT_TRUE(has_covariance(read(x, 5, {.noise = 0.1}), textbook_covariance(x, 5, {.noise = 0.1})));
  EXPECT_TRUE(refuses([&] { read(x, 5, {.noise = 1e-12}); }, {"singular", "raise --noise"}));

  const std::string constant = "a,b\n1,0.1\n3,0.1\n8,0.1\n";
  EXPECT_TRUE(refuses([&] { read(constant); }, {"constant", "column 2 ('b')", "at least 2", "--noise"}));
  EXPECT_TRUE(refuses([&] { read(constant, {.standardize = true}); }, {"constant"}));
  EXPECT_TRUE(has_covariance(read(constant, {.standardize = true, .noise = 1}), {4 / 3.0, 0, 0, 2 / 3.0}));
  EXPECT_TRUE(warned({"column 2 ('b')", "variance 0"}));
  EXPECT_TRUE(refuses([&] { read(samples(4, 4), 4); }, {"4 sample(s) of 4 columns", "--noise"}));
  EXPECT_EQ(read(samples(1, 4), 4, {.noise = 0.1}).parts().s[0], 0);
}

TEST_F(Data, FindsTheRankWhenEarlyColumnsAreNearlyParallel) {
  // Columns 1 to 3 span the same space as 1, 4 and 5, but only through differences of 1e-4.
  const Values base = samples(500, 3);
  Values x;
  for (std::size_t row = 0; row < base.size(); row += 3) {
    const double a = base[row];
    const double b = base[row + 1];
    const double c = base[row + 2];
    x.insert(x.end(), {a, a + 1e-4 * b, a + 1e-4 * c, b, c});
  }
  EXPECT_EQ(read(x, 5).parts().columns, (Columns{0, 3, 4}));
  EXPECT_TRUE(warned({"column 2, column 3"}));
}

TEST_F(Data, ChoosesColumnsAndLeavesOutRowsWithNan) {
  Values x = samples(3000, 4);
  Values expected = columns_of(x, 4, {0, 3});
  expected.erase(expected.begin() + 5000, expected.begin() + 5002);
  x[2500 * 4 + 3] = NAN;
  x[1] = NAN;
  x[2] = INFINITY;
  for (const FileOptions& options : {FileOptions{.columns = {"4", "1"}}, FileOptions{.drop = {"2", "3"}}}) {
    const Inputs inputs = read(x, 4, options);
    EXPECT_TRUE(warned({"1 of 3000 rows", "column 4: row 2501"}));
    EXPECT_EQ(inputs.parts().columns, (Columns{0, 3}));
    EXPECT_TRUE(has_covariance(inputs, textbook_covariance(expected, 2)));
  }
  EXPECT_TRUE(refuses([&] { read({1, NAN, NAN, 2}, 2, {.noise = 1}); }, {"every row"}));
  EXPECT_TRUE(warned({"2 of 2 rows"}));
  EXPECT_TRUE(refuses([&] { read(x, 4, {.header = true}); }, {"not text"}));
}

TEST_F(Data, RefusesBadValuesShapesAndOptions) {
  Values x = samples(3000, 3);
  for (const double noise : {-1.0, HUGE_VAL, std::nan("")}) {
    EXPECT_TRUE(refuses([&] { read(x, 3, {.noise = noise}); }, {"--noise"}));
  }
  x[2500 * 3 + 1] = INFINITY;
  EXPECT_TRUE(refuses([&] { read(x, 3); }, {"row 2501, column 2", "inf"}));
  EXPECT_TRUE(refuses([&] { read("1\n2\n3\n"); }, {"at least 2"}));
  EXPECT_TRUE(refuses([&] { read(gzip(idx({10, 100, 100}, ""))); }, {"10000", "limit of 8192"}));
  EXPECT_TRUE(refuses([&] { read(gzip(idx({4'000'000'000, 28, 28}, "abc"))); }, {"cut short"}));
  EXPECT_TRUE(refuses([&] { read(npy({1, 2}, bytes_of(Values(4)), {"<c16"})); }, {"complex"}));
}

TEST_F(Data, ReportsProgressAndCanBeCancelled) {
  const Values x = samples(5000, 2);
  std::vector<std::pair<Index, Index>> seen;
  monitor.progress = [&](const Progress& progress) {
    EXPECT_EQ(progress.unit, "rows");
    seen.emplace_back(progress.done, progress.total);
    return true;
  };
  for (const std::string& bytes : {npy({5000, 2}, bytes_of(x)), text_table(x, 2)}) {
    seen.clear();
    read(bytes);
    EXPECT_TRUE(std::ranges::is_sorted(seen));
    EXPECT_LT(seen.front().first, 5000);
    EXPECT_EQ(seen.back(), (std::pair<Index, Index>{5000, 5000}));
  }
  monitor.progress = [](const Progress&) { return false; };
  EXPECT_THROW(read(x, 2), Cancelled);
}

/// Too slow under the sanitizers, which also hold on to freed memory.
using LargeData = Data;

TEST_F(LargeData, TakesNoMemoryForItsRows) {
  constexpr Index kRows = 1 << 23;  // 256 MiB of zeros, as a hole in the file.
  const auto peak_bytes = [] {
    rusage usage = {};
    ::getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024;
  };
  const Index before = peak_bytes();
  for (const bool fortran_order : {false, true}) {
    const std::string header = npy({kRows, 4}, "", {.fortran_order = fortran_order});
    const std::filesystem::path path = file(header);
    std::filesystem::resize_file(path, header.size() + kRows * 4 * sizeof(double));
    EXPECT_EQ(Inputs::read_data(device, path, {.noise = 1}).parts().s[0], 0);
  }
  EXPECT_LT(peak_bytes() - before, 32 << 20);
}

TEST_F(LargeData, ReadsFashionMnist) {
  const std::filesystem::path path = "/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz";
  const Inputs inputs = Inputs::read_data(device, path, {.noise = 0.1}, monitor);
  EXPECT_EQ(inputs.dim(), 784);
  EXPECT_NEAR(inputs.parts().s[0], 570.68649662280, 1e-9);  // By NumPy's cov and slogdet.
  EXPECT_EQ(inputs.parts().source->sha256, "cc1d090a38ace84dfa1aa66e3ada7c336ef481a96936906477e6dd344da56eaa");
}

}  // namespace
}  // namespace haarflow::test
