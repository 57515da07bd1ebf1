// The backward pass against central differences of the reference, along a random direction in each group of
// parameters. One wrong element moves the derivative along that direction by its whole error.
#include <cmath>
#include <map>
#include <numeric>

#include "tests/network/models.hpp"
#include "tests/support/backends.hpp"

namespace haarflow::testing {
namespace {

HAARFLOW_BACKEND_SUITE(FlowGradients);

struct Probe {
  std::string name;
  Index first;                    ///< Among all the parameters.
  std::vector<double> direction;  ///< Standard normal.
  std::vector<double> slopes;     ///< Of each distinct row's loss.
};

/// The step is too short to carry a ReLU over the margin that a Case keeps.
std::vector<double> slopes_along(const Case& c, reference::Flow& flow, const Probe& probe) {
  constexpr double kStep = 1e-7;
  const auto move_to = [&](double step) {
    for (Index k = 0; k < std::ssize(probe.direction); ++k) {
      flow.parameters[probe.first + k] = c.model.exact.parameters[probe.first + k] + step * probe.direction[k];
    }
  };
  std::vector<double> slopes;
  for (const std::vector<double>& row : c.rows) {
    move_to(kStep);
    const reference::Latent above = reference::push(flow, row);
    move_to(-kStep);
    const reference::Latent below = reference::push(flow, row);
    double rise = below.log_det - above.log_det;
    for (std::size_t k = 0; k < row.size(); ++k) rise += (above.z[k] - below.z[k]) * (above.z[k] + below.z[k]) / 2;
    slopes.push_back(rise / (2 * kStep));
  }
  move_to(0);
  return slopes;
}

const std::vector<Probe>& probes_of(const std::string& name) {
  static std::map<std::string, std::vector<Probe>> known;
  std::vector<Probe>& probes = known[name];
  if (!probes.empty()) return probes;
  const Case& c = case_named(name);
  reference::Flow flow = c.model.exact;
  Index first = 0;
  for (std::size_t block = 0; block < flow.blocks.size(); ++block) {
    int group = 0;
    for (const Index size : reference::parameter_groups(flow.blocks[block])) {
      Probe probe = {
          "block " + std::to_string(block) + ", group " + std::to_string(group++), first, normals(size, ~first), {}};
      probe.slopes = slopes_along(c, flow, probe);
      probes.push_back(std::move(probe));
      first += size;
    }
  }
  return probes;
}

void expect_the_slopes(const std::string& name, Index rows, const std::vector<float>& gradient) {
  for (const Probe& probe : probes_of(name)) {
    const std::vector<double> part = widened(std::span(gradient).subspan(probe.first, probe.direction.size()));
    double expected = 0;
    double scale = std::sqrt(std::inner_product(part.begin(), part.end(), part.begin(), 0.0));
    ASSERT_TRUE(std::isfinite(scale)) << probe.name;
    for (Index row = 0; row < rows; ++row) {
      const double slope = probe.slopes[case_named(name).pick(row)];
      expected += slope;
      scale += std::abs(slope);
    }
    EXPECT_NEAR(std::inner_product(part.begin(), part.end(), probe.direction.begin(), 0.0), expected, 2e-5 * scale)
        << probe.name;
  }
}

TEST_P(FlowGradients, MatchFiniteDifferences) {
  for (const std::string& name : case_names(emulated())) {
    const Case& c = case_named(name);
    for (const BatchSize size : batch_sizes(name, emulated())) {
      SCOPED_TRACE(name + ", rows: " + std::to_string(size.rows));
      Network network = make_network(backend(), c.model, size.max_rows, Network::Use::kTraining);
      // What a larger batch leaves behind must not reach the sums.
      if (size.rows < size.max_rows) gradients(network, std::vector<float>(size.max_rows * c.model.dim(), NAN));
      expect_the_slopes(name, size.rows, gradients(network, c.batch(size.rows)));
    }
  }
}

}  // namespace
}  // namespace haarflow::testing
