// What a trained flow says about data, against formulas that share no code with it.
#include <gmock/gmock.h>

#include <numbers>
#include <numeric>

#include "haarflow/error.hpp"
#include "haarflow/flow.hpp"
#include "tests/flow/tables.hpp"
#include "tests/reference/bounds.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

using ::testing::HasSubstr;

const double kLogTwoPi = std::log(2 * std::numbers::pi);

/// The maximum-likelihood Gaussian of some rows, with noise² on its diagonal.
struct Gaussian {
  Gaussian(const std::vector<double>& rows, Index dim, double noise = 0) : mean(dim), covariance(dim), factor(dim) {
    const Index count = std::ssize(rows) / dim;
    for (Index k = 0; k < count * dim; ++k) mean[k % dim] += static_cast<long double>(rows[k]) / count;
    for (Index i = 0; i < dim; ++i) {
      covariance(i, i) = noise * noise;
      for (Index k = 0; k < count * dim; ++k) {
        covariance(i, k % dim) += (rows[k / dim * dim + i] - mean[i]) * (rows[k] - mean[k % dim]) / count;
      }
    }
    factor = reference::cholesky(covariance);
  }

  std::vector<double> log_densities(const std::vector<double>& rows) const {
    const Index dim = factor.dim();
    std::vector<double> values;
    for (Index first = 0; first < std::ssize(rows); first += dim) {
      std::vector<long double> z(dim);
      long double sum = 0;
      for (Index i = 0; i < dim; ++i) {
        z[i] = rows[first + i] - mean[i];
        for (Index j = 0; j < i; ++j) z[i] -= factor(i, j).real() * z[j];
        z[i] /= factor(i, i).real();
        sum -= (z[i] * z[i] + kLogTwoPi) / 2 + std::log(factor(i, i).real());
      }
      values.push_back(static_cast<double>(sum));
    }
    return values;
  }

  std::vector<long double> mean;
  reference::Matrix covariance, factor;
};

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

class Density : public ::testing::Test {
 protected:
  Device device{{.backend = "cpu"}};
  std::string warnings;
  Monitor monitor = Monitor{{}, [this](const std::string& warning) { warnings += warning + '\n'; }};
};

TEST_F(Density, OfATwoColumnTableIntegratesToOne) {
  for (const bool whiten : {true, false}) {
    const Training run = train_flow(device, bent_table(2000, 2, 1, 1), {},
                                    {.depth = 6, .hidden = 16, .steps = 300, .lr = 0.01, .whiten = whiten});
    EXPECT_LT(run.validation_loss, run.gaussian_loss - 0.2);  // So the blocks are far from the identity.
    EXPECT_NEAR(mass_on_bent_plane(device, run.flow, 600), 1, 2e-3) << whiten;
  }
}

TEST_F(Density, StartsAsTheGaussianEvenOfNearlyDependentColumnsFarFromZero) {
  std::vector<double> rows = bent_rows(300, 4, 0.5, 2);
  for (std::size_t k = 0; k < rows.size(); k += 4) {
    rows[k + 3] = rows[k] + 1e-7 * rows[k + 3];
    rows[k + 1] += 1e9;
  }
  const Dataset table = Dataset::from_table(rows, 4);
  const Flow flow =
      train_flow(device, table, {}, {.depth = 3, .steps = 0, .validation = 0, .network = "paper"}, monitor).flow;
  EXPECT_EQ(warnings, "");
  const Evaluation evaluation = evaluate_flow(device, flow, table);
  EXPECT_TRUE(all_close(evaluation.log_density.values, Gaussian(rows, 4).log_densities(rows), {.absolute = 5e-5}));
  EXPECT_NEAR(evaluation.loss, 0.5, 1e-6);
  EXPECT_NEAR(evaluation.s, 0, 1e-8);
}

TEST_F(Density, IsComparedWithTheGaussianInItsOwnUnits) {
  const std::vector<double> rows = bent_rows(200, 5, 0.3, 3);
  const std::vector<double> unseen = bent_rows(100, 5, 0.3, 4);
  const Dataset test = Dataset::from_table(unseen, 5);
  const double gaussian = mean_of(Gaussian(rows, 5).log_densities(unseen));
  for (const bool whiten : {true, false}) {
    warnings.clear();
    const Training run =
        train_flow(device, Dataset::from_table(rows, 5), test, {.depth = 2, .steps = 2, .whiten = whiten}, monitor);
    const Evaluation evaluation = evaluate_flow(device, run.flow, test);
    EXPECT_NEAR(evaluation.loss, run.validation_loss, 1e-6);
    EXPECT_NEAR(5 * (run.validation_loss - run.gaussian_loss), gaussian - evaluation.log_likelihood, 1e-5);
    EXPECT_EQ(warnings.find("worse than a full-covariance Gaussian") != std::string::npos, !whiten);
  }
}

TEST_F(Density, WithNoiseDrawsRowsOfTheDataPlusNoise) {
  const std::vector<double> rows = bent_rows(200, 3, 0, 5);
  const Dataset table = Dataset::from_table(bent_rows(200, 3, 0, 5), 3);
  const Training run = train_flow(
      device, table, {}, {.depth = 1, .steps = 200, .lr = 1e-12, .noise = 4, .validation = 0, .network = "paper"});
  EXPECT_NEAR(mean_of(run.losses), 0.5, 0.01);  // The noisy rows are white.
  const Gaussian wanted(rows, 3, 4);
  const Gaussian drawn(sample_flow(device, run.flow, {.count = 40'000, .temperature = 0.5}).values, 3);
  for (Index i = 0; i < 3; ++i) {
    for (Index j = 0; j < 3; ++j) {
      const auto unit = static_cast<double>(std::sqrt(wanted.covariance(i, i) * wanted.covariance(j, j)).real());
      EXPECT_NEAR((4.0L * drawn.covariance(i, j) - wanted.covariance(i, j)).real() / unit, 0, 0.035);
    }
    EXPECT_NEAR((drawn.mean[i] - wanted.mean[i]) / std::sqrt(wanted.covariance(i, i).real()), 0, 0.0125);
  }
}

TEST_F(Density, SplitsItsLossAsTheLatentsSay) {
  constexpr Index kDim = 6;
  const Flow flow =
      train_flow(device, bent_table(500, kDim, 0.5, 6), {}, {.depth = 2, .steps = 20, .validation = 0, .whiten = false})
          .flow;
  std::vector<double> rows = bent_rows(700, kDim, 0.5, 7);
  for (double& value : rows) value = 1.2 * value + 1;
  const Evaluation e = evaluate_flow(device, flow, Dataset::from_table(rows, kDim), {.keep_latents = true});
  const Gaussian latents(e.latents.values, kDim);
  double s = reference::non_standardness(latents.covariance);
  for (const long double mean : latents.mean) s += static_cast<double>(mean * mean / 2);
  EXPECT_NEAR(e.s, s, 1e-10);
  EXPECT_NEAR(e.next_bound, reference::closed_form_bounds(reference::eigenvalues(latents.covariance), 3).unitary, 1e-9);
  EXPECT_NEAR(e.nll, kDim * (e.loss + kLogTwoPi / 2), 1e-12);
  EXPECT_NEAR(e.g_plus_entropy, kDim * (e.flow_loss + kLogTwoPi / 2) - s, 1e-10);
  EXPECT_NEAR(e.log_likelihood, mean_of(e.log_density.values), 1e-10);
  EXPECT_DOUBLE_EQ(e.s_floor, 54.0 / 2800);
  EXPECT_TRUE(std::isnan(e.bits_per_dim));
}

TEST_F(Density, OfImagesStartsAsOneRoundGaussianOnTheScaleOfBytes) {
  constexpr Index kCount = 50;
  std::mt19937 engine(8);
  std::vector<std::uint8_t> pixels(kCount * 784);
  for (std::uint8_t& pixel : pixels) pixel = engine() % 256;
  double variance = 0;
  for (Index j = 0; j < 784; ++j) {
    std::vector<double> column(kCount);
    for (Index i = 0; i < kCount; ++i) column[i] = pixels[i * 784 + j];
    variance += static_cast<double>(Gaussian(column, 1).covariance(0, 0).real()) / 784;
  }
  const Dataset images = Dataset::from_images(pixels);
  const Flow flow = train_flow(device, images, {}, {.depth = 1, .steps = 0, .noise = 0.2}).flow;
  const Evaluation e = evaluate_flow(device, flow, images, {.noise = 0, .keep_latents = true}, monitor);
  const double noisy = variance + 51 * 51;
  EXPECT_NEAR(e.bits_per_dim, (variance / noisy + kLogTwoPi + std::log(noisy)) / 2 / std::numbers::ln2, 1e-5);
  EXPECT_NEAR(evaluate_flow(device, flow, images).loss, 0.5, 0.01);
  EXPECT_TRUE(std::isnan(e.s));
  EXPECT_THAT(warnings, HasSubstr("S needs more rows"));
  std::vector<double> back = invert_flow(device, flow, e.latents).values;
  for (double& value : back) value *= 255;
  EXPECT_TRUE(all_close(back, std::vector<double>(pixels.begin(), pixels.end()), {.absolute = 2e-3}));
}

TEST_F(Density, OfARowPastFloatRangeIsMinusInfinityAndHarmsNoOther) {
  std::vector<double> rows = bent_rows(50, 3, 0.5, 9);
  const Flow flow = train_flow(device, Dataset::from_table(rows, 3), {},
                               {.depth = 2, .steps = 5, .validation = 0, .network = "paper"})
                        .flow;
  std::vector<double> expected = evaluate_flow(device, flow, Dataset::from_table(rows, 3)).log_density.values;
  rows[3 * 7] = 1e200;
  expected[7] = -INFINITY;
  const Evaluation e = evaluate_flow(device, flow, Dataset::from_table(rows, 3), {}, monitor);
  EXPECT_TRUE(same(e.log_density.values, expected));
  EXPECT_THAT(warnings, HasSubstr("1 row(s) lie so far"));

  // As a validation loss that is just not the best.
  const Training run =
      train_flow(device, bent_table(50, 3, 0.5, 9), Dataset::from_table(rows, 3), {.depth = 2, .network = "paper"});
  EXPECT_EQ(run.kept_step, 0);
  EXPECT_EQ(run.steps, 30);
  EXPECT_TRUE(run.stopped_early);
}

TEST_F(Density, OfRowsFarFromAllOthersIsAMillionthOfTheGaussians) {
  const std::vector<double> rows = bent_rows(100, 4, 1, 12);
  std::vector<double> far = bent_rows(50, 4, -1, 13);
  for (double& value : far) value *= 3;
  const std::vector<double> gaussian = Gaussian(rows, 4).log_densities(far);
  for (const bool whiten : {true, false}) {
    const Flow flow = train_flow(device, Dataset::from_table(rows, 4), {},
                                 {.depth = 8, .steps = 150, .validation = 0, .whiten = whiten, .network = "paper"})
                          .flow;
    const Evaluation e = evaluate_flow(device, flow, Dataset::from_table(far, 4));
    Index on_the_floor = 0;
    for (Index row = 0; row < 50; ++row) {
      const double above = e.log_density.values[row] - gaussian[row] - std::log(1e-6);
      EXPECT_GT(above, 1e-5 * gaussian[row]);
      on_the_floor += above < std::numbers::ln2 ? 1 : 0;
    }
    EXPECT_EQ(e.outliers, on_the_floor);
    EXPECT_GT(e.outliers, 25);
    EXPECT_GT(e.flow_loss, 100 * e.loss);
    warnings.clear();
    sample_flow(device, flow, {.temperature = 0.1}, monitor);
    EXPECT_EQ(warnings, "");
    sample_flow(device, flow, {.temperature = 1000}, monitor);
    EXPECT_THAT(warnings, HasSubstr("over 100 deviations"));
  }
}

TEST_F(Density, OfASmallTableIsByDefaultBetterThanTheGaussianOnUnseenRows) {
  const std::vector<double> rows = bent_rows(300, 6, 0.7, 10);
  const std::vector<double> unseen = bent_rows(2000, 6, 0.7, 11);
  const Training run = train_flow(device, Dataset::from_table(rows, 6));
  EXPECT_TRUE(run.stopped_early);
  EXPECT_GT(evaluate_flow(device, run.flow, Dataset::from_table(unseen, 6)).log_likelihood,
            mean_of(Gaussian(rows, 6).log_densities(unseen)));
}

}  // namespace
}  // namespace haarflow::testing
