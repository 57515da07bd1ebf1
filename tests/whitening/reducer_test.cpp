// The statistics that a back end takes have the bits of the host's.
#include <random>

#include "haarflow/haarflow.hpp"
#include "host/whitening/driver.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

HAARFLOW_BACKEND_SUITE(Reduction);

std::vector<double> saved_numbers(Tally& tally) {
  const TallySnapshot snapshot = tally.save();
  std::vector<double> numbers;
  TallySnapshot::each(snapshot, [&](const char*, const auto& array, Index) {
    numbers.insert(numbers.end(), array.begin(), array.end());
  });
  return numbers;
}

/// Steps that stop, break down, reach 0 or the lowest bin, and have a ratio above 2 or a bound that is no number.
void make_up_steps(std::mt19937& random, std::span<const double> before, std::vector<double>& s,
                   std::vector<double>& bounds) {
  for (std::size_t at = 0; at < s.size(); ++at) {
    const double last = at < before.size() ? before[at] : s[at - before.size()];
    constexpr std::array kRare = {kNaN, 0.0, 1e-80, 2.5};
    const std::size_t draw = random() % 64;
    s[at] = last > 0.01 ? last * (draw < kRare.size() ? kRare[draw] : static_cast<double>(random()) / 0x1p32) : kNaN;
  }
  for (double& bound : bounds) bound = static_cast<double>(random()) / 0x1p33;
  if (!bounds.empty()) bounds.back() = kNaN;
}

TEST_P(Reduction, GivesTheHostsTallyForChunksThatCutClusters) {
  constexpr Index kInputs = 37;
  constexpr Index kLayers = 4;
  for (const auto& [group_size, has_bounds] : {std::pair{1, true}, {16, false}}) {
    std::mt19937 random(group_size);
    TallyPlan plan = {.inputs = kInputs, .layers = kLayers, .stop = 0.01, .group_size = group_size};
    std::vector<double> initial_s(kInputs);
    std::vector<double> first_bounds(has_bounds ? kBoundKinds * kInputs : 0);
    std::iota(initial_s.begin(), initial_s.end(), 0.0);
    std::iota(first_bounds.begin(), first_bounds.end(), 0.5);
    for (Index i = 0; has_bounds && i < kInputs; ++i)
      plan.bounds.push_back({initial_s[i], first_bounds[i], first_bounds[kInputs + i], first_bounds[2 * kInputs + i]});
    const Buffer<double> inputs[] = {{backend(), initial_s}, {backend(), first_bounds}};
    const auto reducer = backend().whitening<double>().make_reducer(
        {Sharing::of(kInputs, plan.cluster()), kLayers, 150, plan.stop, inputs[0].view(), inputs[1].view()});
    Tally host(device().parts().pool, plan);
    Tally reduced(device().parts().pool, plan);
    reduced.lend_moments(*reducer);

    for (Index first = 0; const Index count : {5, 1, 150, 29, 111}) {
      std::vector<double> before(count);
      for (Index i = 0; i < count; ++i) before[i] = initial_s[(first + i) % kInputs];
      std::vector<double> s(kLayers * count);
      std::vector<double> bounds(has_bounds ? kBoundKinds * s.size() : 0);
      make_up_steps(random, before, s, bounds);
      const Buffer<double> steps[] = {{backend(), s}, {backend(), bounds}};
      const WindowValues window = {{first, count, 0, kLayers}, before, s, bounds};
      host.add(window, true);
      reduced.add(window, reducer->add({first, count, steps[0].view(), steps[1].view(), reduced.carried(first)}));
      first += count;
      if (count < 100) continue;
      reduced.drain(*reducer);
      EXPECT_TRUE(same(saved_numbers(reduced), saved_numbers(host)));
      reduced.lend_moments(*reducer);
    }
    EXPECT_GT(reduced.finish(kNaN, {}).failed, 0);
  }
}

// A target without a cap takes histograms, and so the reducer. A short run of a fixed size keeps every value.
TEST_P(Reduction, ASweepHasTheSameSumsAndHistogramsWithoutIt) {
  const Inputs inputs = Inputs::families({.family = {"uniform"}, .dim = 3, .vary = 16});
  SweepOptions options = {.layers = 2,
                          .stop = 1e-2,
                          .chunk = 200,
                          .no_bounds = emulated(),
                          .target_se = 1,
                          .grouped = false,
                          .histograms = true};
  const SweepResult reduced = sweep(device(), inputs, options);
  EXPECT_TRUE(device().parts().checked_kernels.contains(emulated() ? "statistics" : "statistics with bounds"));
  options.target_se.reset();
  const SweepResult exact = sweep(device(), inputs, options);
  const auto numbers = [](const SweepResult& result) {
    std::vector<double> all;
    for (const LayerStatistics& layer : result.layers)
      all.insert(all.end(),
                 {layer.s.mean, layer.inputs.at(3).s_se, layer.ratio.mean, layer.ratio_se, layer.var_max.mean});
    for (const HistogramBin& bin : result.histograms) all.insert(all.end(), {bin.low, static_cast<double>(bin.count)});
    return all;
  };
  EXPECT_TRUE(exact.exact_quartiles && !reduced.exact_quartiles);
  EXPECT_TRUE(same(numbers(reduced), numbers(exact), GetParam().exact));
}

}  // namespace
}  // namespace haarflow::testing
