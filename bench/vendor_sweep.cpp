// The peer of peers/vendor.hpp at D = 48, in chunks of several sizes.
#include <cmath>

#include "bench/bench.hpp"
#include "bench/peers/vendor.hpp"
#include "host/core/device.hpp"
#include "host/data/inputs.hpp"

namespace haarflow::benchmarks {
namespace {

void vendor_sweep(benchmark::State& state, Index rotations) {
  constexpr Index kDim = 48;
  constexpr Index kLayers = 32;
  const Inputs inputs = Inputs::families({.dim = kDim});
  const Index count = inputs.count() * rotations;
  auto& card = dynamic_cast<gpu::Card&>(*device().parts().backend);
  const Buffer<double> spectra(card, inputs.parts().spectra);
  const Buffer<double> q(card, haar(device(), {.dim = kDim, .count = rotations, .layers = kLayers}).values);
  const Buffer<double> s(card, kLayers * count);
  peers::VendorSweep peer(card, kDim, inputs.count(), rotations);
  const auto run = [&] {
    peer.run(spectra.data(), q.data(), kLayers, s.data());
    card.wait();
  };

  run();
  const SweepResult ours =
      sweep(device(), inputs, {.layers = kLayers, .rotations = rotations, .stop = 0, .no_bounds = true});
  require(std::abs(s.read().back() / ours.trajectories.values.back() - 1) < 1e-7, "the peer's last S");
  double seconds = 0;
  for ([[maybe_unused]] auto iteration : state) seconds = seconds_of(run);
  count_steps(state, kDim, Group::kOrthogonal, static_cast<double>(kLayers * count), seconds);
}

}  // namespace

void add_vendor_sweeps() {
  for (const Index rotations : {2, 8, 32, 100}) {
    const std::string name = "vendor_sweep/" + std::to_string(640 * rotations) + "_trajectories";
    repeat(benchmark::RegisterBenchmark(name.c_str(), vendor_sweep, rotations));
  }
}

}  // namespace haarflow::benchmarks
