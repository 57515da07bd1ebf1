// The flow trainer: a whole step at batch 240, from the choice of rows to Adam; the inverse of each coupling;
// and the memory that the command needs.
#include <algorithm>
#include <fstream>

#include "bench/bench.hpp"
#include "host/core/device.hpp"
#include "host/flow/network.hpp"
#include "kernels/common/flow/batches.hpp"
#include "tests/network/models.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace haarflow::benchmarks {
namespace {

using testing::Model;

constexpr Index kBatch = 240;
constexpr Index kRows = 100 * kBatch;
constexpr Index kCheckedSteps = 3;

/// Bright rings of random place and size on black.
std::vector<std::uint8_t> ring_images(Index count) {
  const std::vector<double> e = testing::normals(3 * count, 1);
  std::vector<std::uint8_t> pixels;
  for (Index k = 0; k < count; ++k) {
    for (int i = 0; i < kImageSide; ++i) {
      for (int j = 0; j < kImageSide; ++j) {
        const double down = i - 13.5 - 2 * e[3 * k];
        const double across = j - 13.5 - 2 * e[3 * k + 1];
        const double miss = std::abs(std::sqrt(down * down + across * across) - 7 - e[3 * k + 2]);
        pixels.push_back(static_cast<std::uint8_t>(255 * std::clamp(2 - miss, 0.0, 1.0)));
      }
    }
  }
  return pixels;
}

/// A perturbed model and its data, on the device. A sample is scale v + offset + noise e.
struct Problem {
  Model model;
  Buffer<std::uint8_t> bytes;
  Buffer<float> floats, scale, offset, noise;

  RowSource source() const {
    return {.count = kRows,
            .bytes = bytes.view(),
            .floats = floats.view(),
            .scale = scale.view(),
            .offset = offset.view(),
            .noise = noise.view(),
            .purpose = Purpose::kTrainingNoise};
  }
};

Buffer<float> filled(Index size, float value) { return {backend(), std::vector<float>(size, value)}; }

Problem image_problem(Index depth) {
  constexpr float kGain = 3;  // About what makes the pixels' mean variance 1.
  return {testing::perturbed(testing::new_image_model(depth, 392)),
          {backend(), ring_images(kRows)},
          {},
          filled(kImageDim, kGain / 255),
          filled(kImageDim, -0.17F * kGain),
          filled(kImageDim, 0.1F * kGain)};
}

/// With the command's defaults for a table: 20 blocks of width 64, and no noise.
Problem table_problem(Index dim, const std::string& coupling) {
  std::vector<double> values = testing::normals(kRows * dim, 1);
  for (Index k = 1; k < kRows * dim; ++k) values[k] += std::sin(2 * values[k - 1]);
  return {testing::perturbed(testing::new_table_model(dim, 20, 64, {coupling})),
          {},
          {backend(), testing::narrowed(values)},
          filled(dim, 0.8F),
          filled(dim, 0.1F),
          {}};
}

/// The samples of these rows, row-major.
std::vector<float> drawn(Network& network, const RowSource& source, const Rows& rows) {
  const Index dim = network.architecture().dim();
  const Buffer<float> batch(backend(), network.kernels().batch_size(dim));
  const Buffer<float> array(backend(), rows.count * dim);
  network.kernels().draw({source, rows.count, rows.first, rows.step, batch.view()});
  network.kernels().read(rows.count, batch.view(), array.view());
  return array.read();
}

void check_last_row(Network& network, const Problem& problem) {
  const std::vector<float> x = drawn(network, problem.source(), {.count = kBatch});
  network.score(problem.source(), {.count = kBatch});
  const reference::Latent latent = reference::push(problem.model.exact, {x.end() - problem.model.dim(), x.end()});
  require(std::abs(network.read_losses(kBatch).back() - latent.loss()) < 1e-5 * latent.half_square(), "a row's loss");
}

template <class T>
void export_array(const std::string& name, const std::vector<T>& values, const std::string& type = "<f4") {
  std::ofstream file(export_folder() / (name + ".npy"), std::ios::binary);
  file << test::npy({std::ssize(values)}, test::bytes_of(values), {.descr = type}) << std::flush;
  if (!file) throw std::runtime_error("cannot write to " + export_folder().string());
}

/// All that a peer needs to take the same first steps, and the losses that it must then get.
void export_steps(Network& network, const Problem& problem, const std::vector<double>& losses) {
  const Buffer<float> ones = filled(problem.model.dim(), 1);
  const RowSource unit_noise = {.count = kRows, .noise = ones.view(), .purpose = Purpose::kTrainingNoise};
  std::vector<Index> rows;
  std::vector<float> normals;
  for (Index step = 0; step < kCheckedSteps; ++step) {
    for (Index i = 0; i < kBatch; ++i) rows.push_back(training_row(0, kRows, kBatch, step, i));
    const std::vector<float> e = drawn(network, unit_noise, {.count = kBatch, .first = step * kBatch});
    normals.insert(normals.end(), e.begin(), e.end());
  }
  std::vector<Index> blocks;
  for (const reference::FlowBlock& block : problem.model.exact.blocks) {
    blocks.insert(blocks.end(), {block.channels, block.side, block.hidden});
  }
  if (problem.model.exact.images) {
    export_array("data", problem.bytes.read(), "|u1");
  } else {
    export_array("data", problem.floats.read());
  }
  export_array("blocks", blocks, "<i8");
  const BlockShape& shape = problem.model.architecture.blocks().front().shape;
  export_array<Index>("coupling", {shape.outputs, shape.coupling.bins}, "<i8");
  export_array<float>("bound", {shape.coupling.bound});
  export_array("parameters", problem.model.weights.parameters);
  export_array("rotations", problem.model.weights.rotations);
  export_array("scale", problem.scale.read());
  export_array("offset", problem.offset.read());
  export_array("noise", problem.noise.read());
  export_array("rows", rows, "<i8");
  export_array("normals", normals);
  export_array("losses", losses, "<f8");
}

void time_steps(benchmark::State& state, const Problem& problem) {
  Network network = testing::make_network(backend(), problem.model, kBatch, Network::Use::kTraining);
  check_last_row(network, problem);
  Optimizer optimizer(network, problem.source(),
                      {.batch = kBatch, .schedule = {3e-3}, .divisor = static_cast<double>(problem.model.dim())});
  const std::vector<double> first_losses = optimizer.run(kCheckedSteps);
  if (!export_folder().empty()) export_steps(network, problem, first_losses);

  const Index steps = on_card() ? 100 : 4;
  time_items(state, steps * kBatch, [&] { optimizer.run(steps); });
  require(optimizer.next_loss() < first_losses.front(), "the loss has not fallen");
  state.counters["milliseconds_a_step"] = 1e3 * kBatch / state.counters["items_per_second"];
}

/// What sampling costs, a batch at a time.
void time_inverse(benchmark::State& state, const Problem& problem) {
  Network network = testing::make_network(backend(), problem.model, kBatch);
  const std::vector<float> x = drawn(network, problem.source(), {.count = kBatch});
  const testing::Table latents(backend(), testing::forward(network, x).z, problem.model.dim());
  std::vector<float> back;
  time_items(state, kBatch, [&] {
    network.inverse(latents.source(), latents.rows());
    back = network.read_inverse(kBatch, 0);
  });
  require(std::ranges::equal(back, x, [](float a, float b) { return std::abs(a - b) < 1e-3; }), "the inverse");
}

template <class Make>
void add_steps(const std::string& name, const Make& make) {
  repeat(benchmark::RegisterBenchmark(("flow_step/" + name).c_str(),
                                      [=](benchmark::State& state) { time_steps(state, make()); }));
}

/// Depth 20 on as many images as EMNIST's digits. A child's peak counts from its parent's, so this has a process of its
/// own, which never holds the whole file: main.cpp leaves it out unless it is asked for by name.
void peak_memory(benchmark::State& state) {
  constexpr Index kImages = 240'000;
  constexpr Index kPiece = 2'400;
  const test::TemporaryFolder folder;
  const std::string piece = test::bytes_of(ring_images(kPiece));
  std::ofstream file(folder.write("images", test::idx({kImages, kImageSide, kImageSide}, "")), std::ios::app);
  for (Index written = 0; written < kImages; written += kPiece) file << piece;
  file.close();
  for ([[maybe_unused]] auto iteration : state) {
    const test::Finished finished =
        test::Process({test::haarflow_command(), "flow", "train", "--data", "images", "--steps", "3", "--out", "run",
                       "--backend", device().backend(), "--threads", std::to_string(device().threads())},
                      folder.path())
            .wait();
    require(finished.status == 0, finished.err);
    require(std::filesystem::file_size(folder.path() / "run/model.safetensors") > 2'626'784 * sizeof(float),
            "the model");
    state.counters["peak_mib"] = finished.peak_bytes / (1 << 20);
  }
}

}  // namespace

void add_flows() {
  for (const Index depth : {1, 4, 12, 20}) {
    add_steps("flow" + std::to_string(depth), [=] { return image_problem(depth); });
  }
  for (const std::string& coupling : coupling_names()) {
    const std::string name = coupling == "affine" ? "table48" : "table48-" + coupling;
    add_steps(name, [=] { return table_problem(48, coupling); });
    repeat(benchmark::RegisterBenchmark(("flow_inverse/" + name).c_str(), [=](benchmark::State& state) {
      time_inverse(state, table_problem(48, coupling));
    }));
  }
  benchmark::RegisterBenchmark("flow_memory", peak_memory)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);
}

}  // namespace haarflow::benchmarks
