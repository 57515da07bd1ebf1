// One linear block, against the textbook formulas.
#include "haarflow/study.hpp"
#include "host/report/page.hpp"
#include "tests/report/fixture.hpp"
#include "tests/study/data.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Matrix = std::vector<double>;

/// Gaussian elimination of the first `count` coordinates leaves the pivots, and the Schur complement.
Matrix eliminated(Matrix m, Index dim, Index count) {
  for (Index k = 0; k < count; ++k) {
    for (Index i = k + 1; i < dim; ++i) {
      for (Index j = k + 1; j < dim; ++j) m[i * dim + j] -= m[i * dim + k] * m[k * dim + j] / m[k * dim + k];
    }
  }
  return m;
}

double non_standardness(const Matrix& m, Index dim) {
  const Matrix pivots = eliminated(m, dim, dim);
  double s = 0;
  for (Index i = 0; i < dim; ++i) s += (m[i * dim + i] - 1 - std::log(pivots[i * dim + i])) / 2;
  return s;
}

/// Makes the mean 0 and the variance 1 of every `stride`-th value.
void standardize(std::span<double> x, Index stride) {
  const auto n = static_cast<double>(ceil_div(std::ssize(x), stride));
  double mean = 0;
  double variance = 0;
  for (Index k = 0; k < std::ssize(x); k += stride) mean += x[k] / n;
  for (Index k = 0; k < std::ssize(x); k += stride) variance += (x[k] - mean) * (x[k] - mean) / n;
  for (Index k = 0; k < std::ssize(x); k += stride) x[k] = (x[k] - mean) / std::sqrt(variance);
}

Matrix noisy_moments(const std::vector<double>& x, Index dim) {
  const Index count = std::ssize(x) / dim;
  Matrix m(dim * dim);
  for (Index k = 0; k < dim * dim; ++k) {
    for (Index row = 0; row < count; ++row) m[k] += x[row * dim + k / dim] * x[row * dim + k % dim];
    m[k] = (m[k] / static_cast<double>(count) + (k / dim == k % dim ? 0.01 : 0)) / 1.01;
  }
  return m;
}

class LinearBlock : public testing::OnEveryBackend {};
HAARFLOW_AT_SCALE(LinearBlock);

TEST_P(LinearBlock, LearnsWhatProposition2Predicts) {
  for (const Index dim : {2, 7}) {
    std::vector<double> rows = chained_rows(500, dim);
    const LinearFit fit = fit_linear(device(), Dataset::from_table(rows, dim),
                                     {.steps = 1500, .batch = 512, .lr = 0.2, .schedule = "thirds"});
    for (Index j = 0; j < dim; ++j) standardize(std::span(rows).subspan(j), dim);
    const Matrix before = noisy_moments(rows, dim);
    const Index passive = (dim + 1) / 2;
    const Matrix schur = eliminated(before, dim, passive);
    const auto m = [&](Index i, Index j) {
      return (i < passive) != (j < passive) ? 0 : (i < passive ? before : schur)[i * dim + j];
    };
    Matrix predicted;
    double least_loss = 0;
    for (Index i = 0; i < dim; ++i) {
      for (Index j = 0; j < dim; ++j) predicted.push_back(m(i, j) / std::sqrt(m(i, i) * m(j, j)));
      least_loss += (1 + std::log(m(i, i))) / 2;
    }

    EXPECT_TRUE(testing::all_close(fit.before.values, before, {.absolute = 1e-12}));
    EXPECT_TRUE(testing::all_close(fit.predicted.values, predicted, {.absolute = 1e-12}));
    EXPECT_NEAR(fit.s_before, non_standardness(before, dim), 1e-11);
    EXPECT_NEAR(fit.s_predicted, non_standardness(predicted, dim), 1e-11);
    EXPECT_NEAR(fit.s_trained, non_standardness(fit.trained.values, dim), 1e-11);
    EXPECT_NEAR(fit.loss_optimal, least_loss, 1e-11);
    EXPECT_TRUE(testing::all_close(fit.trained.values, predicted, {.absolute = 0.03}));
    EXPECT_GT(fit.loss, least_loss);
    EXPECT_LT(fit.loss, least_loss + 1e-3);
  }
}

// The loss from the parameters is that which the kernels find on samples, far from the optimum too.
TEST_P(LinearBlock, HasTheLossOfItsParameters) {
  const Dataset data = Dataset::from_table(chained_rows(500, 5), 5);
  const LinearFit fit = fit_linear(device(), data, {.steps = 3, .batch = 1 << 16, .lr = 0.7});
  const double sampled = fit_linear(device(), data, {.steps = 4, .batch = 1 << 16, .lr = 0.7}).losses.back();
  EXPECT_GT(fit.loss, fit.loss_optimal + 0.3);
  EXPECT_NEAR(fit.loss, sampled, 0.06);  // About five standard errors.
}

using Linear = RunFixture;

TEST_F(Linear, TakesPixelsAsStoredWithTheirMeanImage) {
  const std::vector<std::uint8_t> pixels = bar_images(20);
  std::vector<double> x(pixels.begin(), pixels.end());
  standardize(x, 1);
  const Matrix expected = noisy_moments(x, 784);
  const auto file = aside.write("images", idx({20, 28, 28}, bytes_of(pixels)));
  for (const bool transpose : {false, true}) {
    const LinearFit fit = fit_linear(device, Dataset::read(file, {.transpose = transpose}), {.steps = 1, .batch = 4});
    EXPECT_TRUE(testing::all_close(fit.before.values, expected, {.absolute = 1e-10}));
  }
}

TEST_F(Linear, DrawsItsThreeMatricesFromTheFolder) {
  const Dataset data = Dataset::from_table(chained_rows(100, 3), 3);
  const LinearFit fit = write_linear(device, data, {.steps = 50, .batch = 256}, output(false), monitor).result;
  EXPECT_EQ(warnings, "");
  EXPECT_THAT(read("figure2.svg"), HasSubstr("Proposition 2"));
  const figures::Page page = figures::linear_page({path(), read("run.json"), monitor});
  const std::vector<figures::Picture>& pictures = page.figures.at(0).gallery.pictures;
  EXPECT_EQ(pictures.at(0).values, fit.before.values);
  EXPECT_EQ(pictures.at(1).values, fit.predicted.values);
  EXPECT_EQ(pictures.at(2).values, fit.trained.values);

  folder.write("trained.npy", npy({2, 2}, bytes_of(std::vector<double>(4))));
  EXPECT_THAT([&] { report(path()); }, ThrowsMessage<InvalidArgument>(HasSubstr("trained.npy is not a real array")));
}

TEST_F(Linear, RefusesBadInputAndStopsAtDivergence) {
  const Dataset data = Dataset::from_table(chained_rows(100, 3), 3);
  for (const LinearOptions& options : {LinearOptions{.steps = 0}, {.batch = 0}, {.lr = -1}, {.schedule = "cosine"}}) {
    EXPECT_THROW(write_linear(device, data, options, output()), InvalidArgument);
  }
  EXPECT_THAT([&] { write_linear(device, Dataset::from_table(std::vector<double>(8, 1.5), 2), {}, output()); },
              ThrowsMessage<InvalidArgument>(HasSubstr("no two rows that differ")));
  EXPECT_THAT([&] { write_linear(device, data, {.steps = 1, .lr = 1e30}, output()); },
              ThrowsMessage<RuntimeFailure>(HasSubstr("diverged at step 1")));
  EXPECT_TRUE(contents().empty());
}

}  // namespace
}  // namespace haarflow::test
