// A card's flow kernels against the CPU's, at sizes that only a card treats specially. These run on a real card too.
#include <algorithm>
#include <random>

#include "kernels/api/factories.hpp"
#include "tests/network/models.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

HAARFLOW_BACKEND_SUITE(FlowAgreement);

/// Of -1, 0 and 1. A subnet's sums of such numbers are exact in any order, so no ReLU can take the other side.
std::vector<float> signs(Index count, std::uint64_t seed) {
  std::mt19937 engine(seed);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(engine() % 3) - 1;
  return values;
}

/// The subnet's outputs, then the gradients by its input and by its parameters.
std::vector<double> through_subnet(Backend& backend, const BlockShape& shape, Index rows) {
  const auto kernels = backend.make_flow({shape.features(), rows, {shape}, true});
  const Buffer<float> parameters(backend, signs(shape.parameters() + 1, 1));
  const Buffer<float> by_parameters(backend, shape.parameters());
  const Buffer<float> hidden(backend, kernels->hidden_size(shape));
  const Batch x(backend, rows, signs(rows * shape.features(), 2));
  const Batch raw(backend, rows, signs(rows * shape.raw_features(), 3));
  const Batch by_x(backend, rows, signs(rows * shape.features(), 4));
  const Batch by_raw(backend, rows, signs(rows * shape.raw_features(), 5));
  const BlockArgs block = {shape, rows, parameters.view().part(1, shape.parameters())};  // Aligned only as floats.
  const BlockTape tape = {x.view(), raw.view(), hidden.view()};
  kernels->subnet(block, tape);
  std::vector<double> results = widened(raw.read());
  kernels->subnet_backward(block, tape, {by_x.view(), by_raw.view(), by_parameters.view()});
  std::ranges::copy(by_x.read(), std::back_inserter(results));
  std::copy_n(by_parameters.read().begin(), shape.gammas(), std::back_inserter(results));
  return results;
}

void expect_the_cpus_subnet(Backend& backend, const BlockShape& shape, Index rows) {
  ThreadPool pool(1);
  EXPECT_TRUE(same(through_subnet(backend, shape, rows), through_subnet(*make_cpu_backend(pool), shape, rows)))
      << shape.channels << " channels, " << shape.outputs << " outputs, " << rows << " rows";
}

TEST_P(FlowAgreement, ALastLayerOfHalfASliceOrOfSeveralIsExact) {
  for (BlockShape shape : {kWideBlock, kNarrowBlock}) {
    for (const Index outputs : {1, 3, 6}) {
      shape.outputs = outputs;
      expect_the_cpus_subnet(backend(), shape, emulated() ? 1 : 3);
    }
  }
}

// A group is four rows for each multiprocessor.
TEST_P(FlowAgreement, SumsOverMoreRowsThanAGroupAreExact) {
  expect_the_cpus_subnet(backend(), kWideBlock, emulated() ? 9 : 801);
  if (!emulated()) expect_the_cpus_subnet(backend(), kNarrowBlock, 801);
  for (const Index rows : {1, 19, 301})
    expect_the_cpus_subnet(backend(), {.channels = 9, .hidden = 13, .outputs = 3}, rows);
  expect_the_cpus_subnet(backend(), {.channels = 3, .outputs = 4099}, 9);
}

void expect_the_cpus_flow(Backend& backend, const Model& model, const std::vector<float>& x) {
  ThreadPool pool(1);
  const auto cpu = make_cpu_backend(pool);
  const Index rows = std::ssize(x) / model.dim();
  Network ours = make_network(backend, model, rows, Network::Use::kTraining);
  Network theirs = make_network(*cpu, model, rows, Network::Use::kTraining);
  const Pushed pushed = forward(ours, x);
  const Pushed expected = forward(theirs, x);
  EXPECT_TRUE(all_close(widened(pushed.z), widened(expected.z), {2e-5, 2e-5}));
  EXPECT_TRUE(all_close(pushed.losses, expected.losses, {.relative = 1e-5}));
  EXPECT_TRUE(all_close(widened(inverse(ours, expected.z)), widened(x), {.absolute = 1e-4}));
  const std::vector<double> slopes = widened(gradients(theirs, x));
  EXPECT_TRUE(all_close(widened(gradients(ours, x)), slopes, {.absolute = 1e-5 * std::ranges::max(slopes)}));
}

TEST_P(FlowAgreement, ConvolutionalBlocksGiveTheCpusResults) {
  for (const std::string name : {"wide", "narrow"}) {
    SCOPED_TRACE(name);
    expect_the_cpus_flow(backend(), case_named(name).model, case_named(name).batch(emulated() ? 1 : 3));
  }
}

// Rotations of up to 32 channels are our kernels', and larger ones cuBLAS's. 515 take a block's threads two rounds.
TEST_P(FlowAgreement, BothKindsOfRotationGiveTheCpusResults) {
  static const std::vector<Model> models = {perturbed(new_table_model(32, 2, 0)), perturbed(new_table_model(33, 2, 0)),
                                            perturbed(new_table_model(515, 2, 0))};
  for (const Model& model : models) {
    SCOPED_TRACE(model.dim());
    expect_the_cpus_flow(backend(), model, narrowed(normals((model.dim() > 100 ? 2 : 11) * model.dim(), 1)));
  }
}

}  // namespace
}  // namespace haarflow::testing
