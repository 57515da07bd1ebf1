#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "tests/network/models.hpp"

namespace haarflow::testing {
namespace {

double moment(std::span<const double> values, int power) {
  double sum = 0;
  for (const double value : values) sum += std::pow(value, power);
  return sum / static_cast<double>(values.size());
}

/// To five standard errors, for a symmetric law with this variance and kurtosis.
void expect_moments(std::span<const double> values, double variance, double kurtosis) {
  const auto count = static_cast<double>(values.size());
  EXPECT_NEAR(moment(values, 1), 0, 5 * std::sqrt(variance / count));
  EXPECT_NEAR(moment(values, 2) / variance, 1, 5 * std::sqrt((kurtosis - 1) / count));
}

TEST(Architecture, HasThePapersCountsOfWeights) {
  struct Counts {
    Index depth, parameters, rotation_entries;
  };
  for (const Counts counts : {Counts{1, 617'792, 614'656}, Counts{4, 2'471'168, 2'458'624},
                              Counts{12, 2'601'088, 2'460'672}, Counts{20, 2'626'784, 2'460'800}}) {
    const Architecture architecture = Architecture::for_images(counts.depth, 392);
    EXPECT_EQ(architecture.depth(), counts.depth);
    EXPECT_EQ(architecture.parameters(), counts.parameters);
    EXPECT_EQ(architecture.rotation_entries(), counts.rotation_entries);
  }
}

TEST(Architecture, AShallowNetworksPassiveHalfIsTheEvenRows) {
  const std::vector<std::int32_t> order = Architecture::for_images(4, 392).blocks().front().order;
  ASSERT_EQ(order.size(), 784);
  for (Index k = 0; k < 784; ++k) EXPECT_EQ(order[k] / 28 % 2, k < 392 ? 0 : 1) << k;
}

TEST(InitialWeights, FollowTheirDistributions) {
  const Model model = new_image_model(20, 392);
  std::span<const double> rest = model.exact.parameters;
  std::vector<double> unit_weights;
  std::vector<double> unit_biases;
  std::set<double> first_weights;
  for (const reference::FlowBlock& block : model.exact.blocks) {
    std::vector<std::span<const double>> groups;
    for (const Index size : reference::parameter_groups(block)) {
      groups.push_back(rest.first(size));
      rest = rest.subspan(size);
    }
    for (const int layer : {0, 2}) {
      const double fan_in = static_cast<double>(groups[layer].size()) / static_cast<double>(block.hidden);
      const auto fan_out = static_cast<double>(block.hidden * (block.side == 1 ? 1 : 9));
      expect_moments(groups[layer], 2 / (fan_in + fan_out), 3);
      first_weights.insert(groups[layer].front());
      for (const double w : groups[layer]) unit_weights.push_back(w * std::sqrt((fan_in + fan_out) / 2));
      for (const double b : groups[layer + 1]) unit_biases.push_back(b * std::sqrt(fan_in));
    }
    for (const int zeros : {4, 5, 7}) EXPECT_EQ(moment(groups[zeros], 2), 0);
    for (const double gamma : groups[6]) EXPECT_NEAR(gamma, 2 * std::log(std::exp(5) - 1), 1e-6);
  }
  EXPECT_EQ(first_weights.size(), 40) << "two layers share their random numbers";
  EXPECT_NEAR(moment(unit_weights, 4), 3, 0.05);
  expect_moments(unit_biases, 1.0 / 3, 1.8);
  EXPECT_LE(std::max(std::ranges::max(unit_biases), -std::ranges::min(unit_biases)), 1 + 1e-6);
}

TEST(InitialWeights, HaveUniformRotations) {
  constexpr Index kDim = 4;
  constexpr Index kBlocks = 400;
  const std::vector<double> rotations = new_table_model(kDim, kBlocks, 0).exact.rotations;
  std::vector<double> traces(kBlocks);
  for (Index block = 0; block < kBlocks; ++block) {
    const double* q = &rotations[block * kDim * kDim];
    EXPECT_NEAR(reference::determinant({q, q + kDim * kDim}, kDim), 1, 1e-6);
    for (Index i = 0; i < kDim; ++i) {
      traces[block] += q[i * kDim + i];
      for (Index j = 0; j <= i; ++j) {
        EXPECT_NEAR(std::inner_product(q + i * kDim, q + (i + 1) * kDim, q + j * kDim, 0.0), i == j ? 1 : 0, 1e-6);
      }
    }
  }
  expect_moments(traces, 1, 4);
}

TEST(InitialWeights, DependOnTheSeedAndNotOnTheThreads) {
  const Architecture architecture = Architecture::for_tables(150, 2, 9);
  ThreadPool one(1);
  ThreadPool three(3);
  const Weights weights = initial_weights(architecture, 1, one);
  const Weights again = initial_weights(architecture, 1, three);
  const Weights other = initial_weights(architecture, 2, one);
  EXPECT_TRUE(weights.parameters == again.parameters && weights.rotations == again.rotations);
  EXPECT_NE(weights.parameters.front(), other.parameters.front());
  EXPECT_NE(weights.rotations.front(), other.rotations.front());
}

// The back ends' log-determinants are held to the reference's.
TEST(ReferenceFlow, LogDeterminantIsThatOfTheJacobian) {
  constexpr double kStep = 1e-6;
  for (const reference::FlowBlock& block : {reference::FlowBlock{5, 1, 7}, reference::FlowBlock{4, 3, 6}}) {
    const std::vector<Index> groups = reference::parameter_groups(block);
    const reference::Flow flow = {.blocks = {block, block},
                                  .parameters = normals(2 * std::reduce(groups.begin(), groups.end()), 1),
                                  .rotations = new_table_model(block.channels, 2, 0).exact.rotations};
    const Index dim = block.channels * block.side * block.side;
    const std::vector<double> x = normals(dim, 2);
    std::vector<double> jacobian;
    for (Index k = 0; k < dim; ++k) {
      const auto z = [&](double step) {
        std::vector<double> moved = x;
        moved[k] += step;
        return reference::push(flow, moved).z;
      };
      std::ranges::transform(z(kStep), z(-kStep), std::back_inserter(jacobian),
                             [](double above, double below) { return (above - below) / (2 * kStep); });
    }
    EXPECT_NEAR(std::log(reference::determinant(jacobian, dim)), reference::push(flow, x).log_det, 1e-5);
  }
}

}  // namespace
}  // namespace haarflow::testing
