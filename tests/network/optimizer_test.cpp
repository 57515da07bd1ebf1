#include "host/flow/network.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/common/flow/batches.hpp"
#include "tests/network/models.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

HAARFLOW_BACKEND_SUITE(FlowOptimizer);
class FlowOptimizerAtScale : public OnEveryBackend {};
HAARFLOW_AT_SCALE(FlowOptimizerAtScale);

constexpr Schedule kSchedule = {.rate = 0.01, .first_fall = 2, .second_fall = 4};
constexpr std::array kRates = {1e-2, 1e-2, 1e-3, 1e-3, 1e-4, 1e-4};

/// Algorithm 1 of Kingma and Ba (2015), on the parameters from `first` to `end`.
struct TextbookAdam {
  std::vector<double> parameters;
  Index first;
  Index end;
  std::vector<double> m = std::vector<double>(end - first);
  std::vector<double> v = m;
  int t = 0;

  void step(const std::vector<double>& gradients, double scale) {
    const double rate = kRates.at(t++);
    for (Index k = 0; k < end - first; ++k) {
      const double g = scale * gradients[first + k];
      m[k] = 0.9 * m[k] + 0.1 * g;
      v[k] = 0.999 * v[k] + 0.001 * g * g;
      parameters[first + k] -=
          rate * m[k] / (1 - std::pow(0.9, t)) / (std::sqrt(v[k] / (1 - std::pow(0.999, t))) + 1e-8);
    }
  }
};

/// A network that trains on noisy random rows.
class Trainee {
 public:
  Trainee(Backend& backend, const Model& model, Index batch, const AdamState& state = {})
      : table_(backend, narrowed(normals((2 * batch + 1) * model.dim(), 3)), model.dim()),
        noise_(backend, std::vector<float>(model.dim(), 0.1F)),
        network(make_network(backend, model, batch, Network::Use::kTraining)),
        optimizer(network, source(), {.batch = batch, .schedule = {1e-3, 7, 14}}, state) {}

 private:
  RowSource source() const {
    RowSource noisy = table_.source();
    noisy.noise = noise_.view();
    noisy.purpose = Purpose::kTrainingNoise;
    return noisy;
  }

  Table table_;
  Buffer<float> noise_;

 public:
  Network network;
  Optimizer optimizer;
};

/// All that training has changed.
std::vector<double> outcome(const Trainee& trainee) {
  const AdamState state = trainee.optimizer.state();
  std::vector<double> all = widened(trainee.network.parameters().read());
  all.insert(all.end(), state.first_moments.begin(), state.first_moments.end());
  all.insert(all.end(), state.second_moments.begin(), state.second_moments.end());
  EXPECT_TRUE(std::ranges::all_of(all, [](double value) { return std::isfinite(value); }));
  return all;
}

TEST_P(FlowOptimizer, TheKernelIsTextbookAdamForGradientsOfAnySize) {
  const auto kernels = backend().make_flow({.dim = 2, .max_rows = 3, .blocks = {{}}, .backward = true});
  for (const Index size : {Index{1}, Index{emulated() ? 301 : 70'001}}) {
    TextbookAdam expected = {normals(size + 2, 1), 1, size + 1};  // A neighbour on each side must stay as it is.
    const Buffer<float> parameters(backend(), narrowed(expected.parameters));
    const Buffer<float> first(backend(), std::vector<float>(size));
    const Buffer<float> second(backend(), std::vector<float>(size));
    const Buffer<double> losses(backend(), 4);
    const Buffer<Index> counter(backend(), std::vector<Index>{0});
    for (int step = 0; step < std::ssize(kRates); ++step) {
      std::vector<double> values = normals(size + 2, 10 + step);
      // From 2^10 to far below Adam's epsilon, and 0.
      for (Index k = 0; k < size + 2; ++k) values[k] *= k % 51 == 50 ? 0 : std::exp2(10 - k % 51);
      const Buffer<float> gradients(backend(), narrowed(values));
      const Buffer<double> row_losses(backend(), std::vector<double>{1, 3, 4.0 * step});
      kernels->adam({kSchedule, 0.25, gradients.view().part(1, size), parameters.view().part(1, size), first.view(),
                     second.view(), row_losses.view(), losses.view(), counter.view()});
      expected.step(values, 0.25);
      ASSERT_TRUE(all_close(widened(parameters.read()), expected.parameters, {.relative = 5e-7, .absolute = 1e-7}));
    }
    EXPECT_TRUE(all_close(widened(second.read()), expected.v, {.relative = 2e-6}));
    EXPECT_TRUE(same(losses.read(), {5, 6, 3, 4}));
    EXPECT_EQ(counter.read().front(), 6);
  }
}

TEST_P(FlowOptimizer, AGuardLimitsTheGradientsOfAWildBatchAndNoOthers) {
  const auto kernels = backend().make_flow({.dim = 2, .max_rows = 3, .blocks = {{}}, .backward = true});
  TextbookAdam expected = {{0, 0, 0, 0, 0}, 0, 5};
  const Buffer<float> parameters(backend(), narrowed(expected.parameters));
  const Buffer<float> first(backend(), std::vector<float>(5));
  const Buffer<float> second(backend(), std::vector<float>(5));
  const Buffer<double> losses(backend(), 4);
  const Buffer<Index> counter(backend(), std::vector<Index>{0});
  const auto step = [&](double loss, const std::vector<double>& given, const std::vector<double>& counted) {
    const Buffer<float> gradients(backend(), narrowed(given));
    const Buffer<double> row_losses(backend(), std::vector<double>{loss});
    kernels->adam({kSchedule, 1, gradients.view(), parameters.view(), first.view(), second.view(), row_losses.view(),
                   losses.view(), counter.view(), true});
    expected.step(counted, 1);
    EXPECT_TRUE(all_close(widened(second.read()), expected.v, {.relative = 1e-5})) << loss;
    EXPECT_TRUE(all_close(widened(parameters.read()), expected.parameters, {.absolute = 1e-7})) << loss;
  };
  step(0.5, {2, 2, 2, 2, 2}, {2, 2, 2, 2, 2});
  const double most = 2 / std::sqrt(1.999);  // The second moment of one step, with the correction of two.
  step(2e11, {1e30, -INFINITY, NAN, 0.5, -3}, {most, -most, 0, 0.5, -most});
  step(NAN, {NAN, NAN, NAN, NAN, NAN}, {0, 0, 0, 0, 0});
  step(99, {500, -1e30, NAN, 0.5, -3}, {500, -1e6, 0, 0.5, -3});
}

TEST_P(FlowOptimizer, StepsOnItsBatchesAndLeavesFrozenParametersAlone) {
  constexpr Index kBatch = 3;
  constexpr Index kCount = 7;
  Model model = case_named("table_7_19").model;
  const Index dim = model.dim();
  const std::vector<double> data = normals(kCount * dim, 2);
  const Table table(backend(), narrowed(data), dim);
  Network network = make_network(backend(), model, kBatch + 1, Network::Use::kTraining);
  Network witness = make_network(backend(), model, kBatch + 1, Network::Use::kTraining);
  TextbookAdam expected = {model.exact.parameters, 11, model.architecture.parameters() - 5};
  Optimizer optimizer(network, table.source(), {kBatch, kSchedule, 7, expected.first, expected.end});

  for (Index step = 0; step < std::ssize(kRates); ++step) {
    std::vector<double> batch;
    double loss = 0;
    for (Index i = 0; i < kBatch; ++i) {
      const auto row = data.begin() + training_row(0, kCount, kBatch, step, i) * dim;
      batch.insert(batch.end(), row, row + dim);
      loss += reference::push(model.exact, {row, row + dim}).loss() / (7 * kBatch);
    }
    backend().copy_in(witness.parameters().data(), model.weights.parameters.data(),
                      witness.parameters().size() * Index{sizeof(float)});
    expected.step(widened(gradients(witness, narrowed(batch))), 1.0 / (7 * kBatch));

    EXPECT_NEAR(optimizer.next_loss(), loss, 1e-5 * (1 + std::abs(loss)));
    EXPECT_NEAR(optimizer.run(1).front(), loss, 1e-5 * (1 + std::abs(loss)));
    model.set_weights({network.parameters().read(), model.weights.rotations});
    ASSERT_TRUE(all_close(model.exact.parameters, expected.parameters, {.relative = 5e-7, .absolute = 1e-7})) << step;
  }
  EXPECT_TRUE(all_close(widened(optimizer.state().first_moments), expected.m, {.relative = 1e-5, .absolute = 1e-6}));
}

TEST_P(FlowOptimizer, AResumedRunHasTheBitsOfAnUnbrokenOne) {
  for (const std::string name : {"table_7_19", "stages"}) {
    SCOPED_TRACE(name);
    const Index batch = emulated() ? 1 : 5;
    const Index half = emulated() ? 1 : (name == "stages" ? 2 : 10);
    Model model = case_named(name).model;
    Trainee unbroken(backend(), model, batch);
    const std::vector<double> expected = unbroken.optimizer.run(2 * half);

    Trainee before(backend(), model, batch);
    std::vector<double> losses = before.optimizer.run(half);
    const std::vector<float> shifted(batch * model.dim(), 3);
    forward(before.network, shifted);
    model.weights.parameters = before.network.parameters().read();
    Trainee after(backend(), model, batch, before.optimizer.state());
    forward(after.network, shifted);
    std::ranges::copy(after.optimizer.run(half), std::back_inserter(losses));

    EXPECT_EQ(after.optimizer.step(), 2 * half);
    EXPECT_TRUE(same(losses, expected));
    EXPECT_TRUE(same(outcome(after), outcome(unbroken)));
  }
}

TEST_P(FlowOptimizerAtScale, TheCountOfThreadsChangesNoBit) {
  std::vector<std::string> names = {"stages", "images_2", "table_48_64"};
  for (const std::string& coupling : coupling_names()) names.push_back("table_7_19/" + coupling);
  for (const std::string& name : names) {
    const Case& c = case_named(name);
    const Index batch = c.model.dim() == kImageDim ? 35 : 240;
    std::vector<std::vector<double>> results;
    for (const int threads : {1, 2, 3}) {
      Device device = make_device(threads);
      Trainee trainee(*device.parts().backend, c.model, batch);
      std::vector<double>& result = results.emplace_back(trainee.optimizer.run(2));
      std::ranges::copy(outcome(trainee), std::back_inserter(result));
      std::ranges::copy(inverse(trainee.network, c.batch(batch)), std::back_inserter(result));
      EXPECT_TRUE(same(result, results.front())) << name << ", threads: " << threads;
    }
  }
}

TEST_P(FlowOptimizerAtScale, TheRingOfLossesWrapsAround) {
  const Model& model = case_named("table_2_5").model;
  Trainee whole(backend(), model, 2, {.step = Optimizer::kMaxSteps - 2});
  Trainee single(backend(), model, 2, {.step = Optimizer::kMaxSteps - 2});
  for (const double loss : whole.optimizer.run(5)) {
    EXPECT_NEAR(loss, single.optimizer.next_loss(), 1e-12 * std::abs(loss));
    single.optimizer.run(1);
  }
}

TEST_P(FlowOptimizerAtScale, ACouplingAloneLearnsAScaleOfFive) {
  const Model model = new_table_model(2, 1, 0);
  const Buffer<float> deviations(backend(), std::vector<float>{1, 0.2F});
  Network network = make_network(backend(), model, 240, Network::Use::kTraining);
  Optimizer optimizer(
      network, {.count = 240, .noise = deviations.view()},
      {.batch = 240, .schedule = {0.2, 200, 300}, .end_trained = model.architecture.blocks().front().shape.gammas()});
  optimizer.run(400);
  const std::vector<float> z = forward(network, {0, 0, 0, 1}).z;
  EXPECT_NEAR(std::hypot(z[2] - z[0], z[3] - z[1]), 5, 0.1);
}

}  // namespace
}  // namespace haarflow::testing
