// The couplings by name, and within a flow. The tests in network/ also take each of them through whole networks.
#include <cmath>
#include <functional>

#include "host/flow/network.hpp"
#include "kernels/common/flow/couplings/solve.hpp"
#include "tests/network/models.hpp"
#include "tests/support/backends.hpp"

namespace haarflow::testing {
namespace {

HAARFLOW_BACKEND_SUITE(FlowOfCouplings);
class FlowOfCouplingsAtScale : public OnEveryBackend {};
HAARFLOW_AT_SCALE(FlowOfCouplingsAtScale);

template <class Error>
void expect_error(const std::function<void()>& call, const std::string& words) {
  try {
    call();
    ADD_FAILURE() << "no error with: " << words;
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
  }
}

TEST(CouplingSizes, OnlyThoseInUseAreFilledIn) {
  EXPECT_EQ(resolve_coupling({}), Coupling());
  EXPECT_EQ(resolve_coupling({"rq-spline"}), (Coupling{.name = "rq-spline", .bins = 8, .bound = 4}));
  EXPECT_EQ(resolve_coupling({.name = "sos", .degree = 2}), (Coupling{"sos", {}, 3, 2, 4}));
  EXPECT_EQ(resolve_coupling({"naf"}), (Coupling{.name = "naf", .components = 4}));
}

TEST(CouplingSizes, ABadOneIsNamed) {
  const auto refuses = [](const Coupling& coupling, const std::string& words) {
    expect_error<InvalidArgument>([&] { resolve_coupling(coupling); }, words);
  };
  refuses({"spline"}, "--coupling is 'spline', but must be one of affine, additive,");
  refuses({.bins = 8}, "--bins means nothing to the affine coupling");
  refuses({.name = "flowpp", .bound = 3}, "--bound means nothing to the flowpp coupling");
  refuses({.name = "umnn", .degree = 3}, "choose a --coupling from sos");
  refuses({.name = "rq-spline", .bins = 1}, "--bins is 1, but must be from 2 to 64");
  refuses({.name = "rq-spline", .bins = (Index{1} << 32) + 8}, "--bins is 4294967304");
  refuses({.name = "naf", .components = 17}, "--components is 17, but must be from 1 to 16");
  refuses({.name = "sos", .degree = 9}, "--degree is 9, but must be from 1 to 8");
  for (const double bound : {0.0, -1.0, 1e9, kNaN}) refuses({.name = "sos", .bound = bound}, "--bound is ");
}

TEST(CouplingSizes, TheTensorsOfACouplingEndItsBlock) {
  for (const std::string& name : coupling_names()) {
    const BlockShape shape = with_coupling(kWideBlock, {name});
    EXPECT_EQ(coupling_name(shape.coupling), name);
    EXPECT_EQ(shape.outputs, reference::outputs_of(reference_of({name})));
    Index end = shape.shared();
    std::vector<Index> sizes;
    for (const CouplingTensor& tensor : coupling_tensors(shape)) {
      EXPECT_EQ(tensor.first, end);
      sizes.push_back(tensor.end - tensor.first);
      end = tensor.end;
    }
    EXPECT_EQ(end, shape.parameters());
    EXPECT_EQ(sizes, reference::shared_groups(reference_of({name})));
  }
}

TEST(NumericalInverse, TrustsNeitherItsGuessNorItsReach) {
  using Tangent = couplings::Tangent<float>;
  const auto cube = [](float x) { return Tangent{x * x * x, 3 * x * x}; };
  const auto bounded = [](float x) { return Tangent{std::atan(x), 1 / (1 + x * x)}; };
  EXPECT_NEAR(couplings::solve(cube, 1e9F, 0.0F, 0.0F), 1000, 1e-3);
  EXPECT_NEAR(couplings::solve(bounded, 0.5F, -300.0F, 1e6F), std::tan(0.5), 1e-6);
  EXPECT_TRUE(std::isnan(couplings::solve(bounded, 2.0F, 0.0F, 1.0F)));
  EXPECT_TRUE(std::isnan(couplings::solve([](float) { return Tangent{NAN, 1}; }, 2.0F, 0.0F, 1.0F)));
}

TEST_P(FlowOfCouplings, ANumericalInverseThatFailsNamesItsRow) {
  // With a constant of 0 the slope is eps, and the root of 1e37 lies beyond float32.
  Model model = new_table_model(2, 1, 0, {.name = "sos", .components = 1});
  model.weights.parameters[model.architecture.blocks().front().shape.layer(0).biases() + 1] = -1 / kRawScale;
  model.weights.rotations = {1, 0, 0, 1};
  Network network = make_network(backend(), model, 3);
  const auto invert = [&](const std::vector<float>& z) {
    const Table table(backend(), z, 2);
    network.inverse(table.source(), table.rows());
    return network.read_inverse(table.rows().count, 100);
  };
  const std::vector<float> x = invert({0, 1000, 0, NAN});
  EXPECT_NEAR(x[1], 1e6, 2);
  EXPECT_TRUE(std::isnan(x[3]));
  expect_error<RuntimeFailure>([&] { invert({0, 1, 0, NAN, 0, 1e37F}); },
                               "sos coupling found no solution in float32 for row 103");
}

TEST_P(FlowOfCouplings, EachPassesTheCheckAtItsFirstUse) {
  const bool is_checked = backend().id() != "cpu";
  for (const std::string& name : coupling_names()) {
    const std::size_t before = device().parts().checked_kernels.size();
    check_flow_kernels(device().parts(), Architecture::for_tables(3, 2, 4, {name}));
    EXPECT_EQ(device().parts().checked_kernels.size(), before + (is_checked ? 1 : 0)) << name;
    if (!emulated()) check_flow_kernels(device().parts(), Architecture::for_images(kImageBlocks, 392, {name}));
  }
}

TEST_P(FlowOfCouplingsAtScale, EachButTheAdditiveOneLearnsAScaleOfFiveAlone) {
  for (const std::string& name : coupling_names()) {
    // No slope can pass the count of equal bins over the two that hold the rows.
    const Model model = new_table_model(2, 1, 0, name == "linear-spline" ? Coupling{name, 32} : Coupling{name});
    const BlockShape& shape = model.architecture.blocks().front().shape;
    const Buffer<float> deviations(backend(), std::vector<float>{1, 0.2F});
    const RowSource source = {.count = 64, .noise = deviations.view()};
    Network network = make_network(backend(), model, 64, Network::Use::kTraining);
    // The ActNorm lies between the subnet's biases and umnn's network, which alone gives that coupling its slope.
    const OptimizerOptions biases = {64, {0.2, 200, 300}, 1, shape.layer(0).biases(), shape.gammas()};
    const OptimizerOptions shared = {64, {0.05, 200, 300}, 1, shape.shared()};
    Optimizer(network, source, shape.coupling.shared > 0 ? shared : biases).run(400);
    const std::vector<float> z = forward(network, {0, -0.2F, 0, 0.2F}).z;
    EXPECT_NEAR(std::hypot(z[2] - z[0], z[3] - z[1]) / 0.4, name == "additive" ? 1 : 5, 0.5) << name;
  }
}

}  // namespace
}  // namespace haarflow::testing
