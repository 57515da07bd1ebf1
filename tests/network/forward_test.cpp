// The forward map and its inverse.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/network/models.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

HAARFLOW_BACKEND_SUITE(FlowMap);
class FlowMapAtScale : public OnEveryBackend {};
HAARFLOW_AT_SCALE(FlowMapAtScale);

constexpr Tolerance kLatents = {.relative = 2e-5, .absolute = 2e-5};
/// The inverse divides rounding errors by the slopes, which may be e^-2 in each block.
constexpr Tolerance kRoundTrip = {.absolute = 1e-4};

double log_det(const Pushed& pushed, Index row) {
  const Index dim = std::ssize(pushed.z) / std::ssize(pushed.losses);
  return reference::Latent{widened(std::span(pushed.z).subspan(row * dim, dim))}.half_square() - pushed.losses[row];
}

void expect_the_reference(Network& network, const Case& c, Index rows) {
  const Pushed pushed = forward(network, c.batch(rows));
  const Table table(network.backend(), c.batch(rows), c.model.dim());
  network.score(table.source(), table.rows());
  const std::vector<double> scores = network.read_losses(rows);
  std::vector<double> z;
  for (Index row = 0; row < rows; ++row) {
    const reference::Latent& latent = c.latents[c.pick(row)];
    z.insert(z.end(), latent.z.begin(), latent.z.end());
    const auto terms = static_cast<double>(c.model.dim() * c.model.architecture.depth());
    const double tolerance = 1e-6 * (terms + latent.half_square());
    ASSERT_NEAR(log_det(pushed, row), latent.log_det, tolerance) << "row " << row;
    ASSERT_NEAR(scores[row], latent.loss(), 4 * tolerance) << "row " << row;
  }
  EXPECT_TRUE(all_close(widened(pushed.z), z, kLatents));
}

/// The log-determinant of a map's Jacobian at x, by central differences. The map takes two rows at once.
template <class Map>
double log_jacobian(const std::vector<double>& x, const Map& map) {
  constexpr float kStep = 1.0F / 128;
  const Index dim = std::ssize(x);
  std::vector<double> jacobian;
  for (Index k = 0; k < dim; ++k) {
    std::vector<double> pair = x;
    pair.insert(pair.end(), x.begin(), x.end());
    pair[k] += kStep;
    pair[dim + k] -= kStep;
    const std::vector<float> y = map(narrowed(pair));
    for (Index j = 0; j < dim; ++j) jacobian.push_back((y[j] - y[dim + j]) / (2 * kStep));
  }
  return std::log(reference::determinant(jacobian, dim));
}

/// Both ways. The flow must have no kinks.
void expect_the_jacobian(Network& network, const std::vector<double>& x) {
  const Pushed pushed = forward(network, narrowed(x));
  EXPECT_NEAR(log_jacobian(x, [&](const auto& rows) { return forward(network, rows).z; }), log_det(pushed, 0), 1e-3);
  EXPECT_NEAR(log_jacobian(widened(pushed.z), [&](const auto& rows) { return inverse(network, rows); }),
              -log_det(pushed, 0), 1e-3);
}

TEST_P(FlowMap, MatchesTheReference) {
  for (const std::string& name : case_names(emulated())) {
    for (const BatchSize size : batch_sizes(name, emulated())) {
      SCOPED_TRACE(name + ", rows: " + std::to_string(size.rows));
      Network network = make_network(backend(), case_named(name).model, size.max_rows);
      expect_the_reference(network, case_named(name), size.rows);
    }
  }
}

TEST_P(FlowMapAtScale, TheNetworkForImagesMatchesTheReferenceAndInverts) {
  for (const std::string name : {"images_5", "images_20"}) {
    SCOPED_TRACE(name);
    const Case& c = case_named(name);
    Network network = make_network(backend(), c.model, 5, Network::Use::kTraining);
    expect_the_reference(network, c, 5);
    EXPECT_TRUE(all_close(widened(inverse(network, forward(network, c.batch(5)).z)), widened(c.batch(5)), kRoundTrip));
  }
}

TEST_P(FlowMap, TheInverseUndoesTheReference) {
  std::vector<std::string> names = case_names(emulated());
  for (const std::string& coupling : emulated() ? std::vector<std::string>{"affine"} : coupling_names()) {
    // Halves that are merged in the wrong order hide at D = 2.
    names.insert(names.end(), {"table_4_8/" + coupling, "table_6_8/" + coupling});
  }
  for (const std::string& name : names) {
    const BatchSize size = batch_sizes(name, emulated())[emulated() ? 0 : 1];
    const Case& c = case_named(name);
    std::vector<double> z;
    for (Index row = 0; row < size.rows; ++row) std::ranges::copy(c.latents[c.pick(row)].z, std::back_inserter(z));
    Network network = make_network(backend(), c.model, size.max_rows);
    EXPECT_TRUE(all_close(widened(inverse(network, narrowed(z))), widened(c.batch(size.rows)), kRoundTrip)) << name;
  }
}

TEST_P(FlowMap, ANewBlockIsItsRotationAndInverts) {
  constexpr Index kDim = 7;
  const Model model = new_table_model(kDim, 1, 5);
  const std::vector<double> x = normals(kDim, 1);
  std::vector<double> rotated(kDim);
  for (Index i = 0; i < kDim; ++i) {
    rotated[i] = std::inner_product(x.begin(), x.end(), &model.exact.rotations[i * kDim], 0.0);
  }
  Network network = make_network(backend(), model, 1);
  EXPECT_TRUE(all_close(widened(inverse(network, narrowed(rotated))), x, {.absolute = 2e-6}));
  const Pushed pushed = forward(network, narrowed(x));
  EXPECT_TRUE(all_close(widened(pushed.z), rotated, {.absolute = 2e-6}));
  EXPECT_NEAR(log_det(pushed, 0), 0, 2e-6);
}

TEST_P(FlowMap, TheLogDeterminantIsThatOfTheJacobian) {
  for (const std::string& coupling : coupling_names()) {
    SCOPED_TRACE(coupling);
    const Case& c = case_named("table_3_0/" + coupling);
    Network network = make_network(backend(), c.model, 2);
    expect_the_jacobian(network, c.rows.front());
  }
}

TEST_P(FlowMap, AGlobalScaleOfTwoAddsLogTwoForEachDimension) {
  Model model = new_table_model(3, 1, 4);
  const Index gammas = model.architecture.blocks().front().shape.gammas();
  std::fill_n(&model.weights.parameters[gammas], 3, static_cast<float>(2 * std::log(std::exp(10) - 1)));
  Network network = make_network(backend(), model, 2);
  EXPECT_NEAR(log_det(forward(network, {0.5F, -1, 0.25F}), 0), 3 * std::log(2), 2e-6);
  expect_the_jacobian(network, {0.5, -1, 0.25});
}

TEST_P(FlowMap, ARowOfNanHarmsNoOther) {
  const Index rows = emulated() ? 3 : 19;
  for (const std::string name : {"stages", "table_7_19"}) {
    SCOPED_TRACE(name);
    const Case& c = case_named(name);
    const Index dim = c.model.dim();
    Network network = make_network(backend(), c.model, rows);
    const auto spoilt = [&](std::vector<float> values) {
      std::fill_n(&values[dim], dim, NAN);
      return values;
    };
    Pushed expected = forward(network, c.batch(rows));
    const Pushed pushed = forward(network, spoilt(c.batch(rows)));
    expected.losses[1] = NAN;
    EXPECT_TRUE(same(pushed.losses, expected.losses));
    EXPECT_TRUE(same(widened(pushed.z), widened(spoilt(expected.z))));
    EXPECT_TRUE(all_close(widened(inverse(network, pushed.z)), widened(spoilt(c.batch(rows))), kRoundTrip));
  }
}

}  // namespace
}  // namespace haarflow::testing
