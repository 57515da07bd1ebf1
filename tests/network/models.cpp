#include "tests/network/models.hpp"

#include <cmath>
#include <map>
#include <numbers>
#include <random>
#include <utility>

namespace haarflow::testing {
namespace {

constexpr double kReluMargin = 1e-5;
constexpr Index kDistinctRows = 3;

Model new_model(Architecture architecture, reference::Flow exact) {
  ThreadPool pool(2);
  Model model = {std::move(architecture), Weights(), std::move(exact)};
  model.set_weights(initial_weights(model.architecture, 5, pool));
  return model;
}

/// Some of the 20 blocks for images; the first of each stage brings its down-sampling.
Model new_model_of(const std::vector<Index>& picks, bool images, const Coupling& coupling) {
  constexpr Index kHidden = 24;
  const Architecture whole = Architecture::for_images(kImageBlocks, kHidden, coupling);
  const std::vector<reference::FlowBlock> blocks = reference::image_blocks(kImageBlocks, kHidden);
  Architecture architecture;
  reference::Flow exact = {.images = images};
  for (const Index pick : picks) {
    architecture.add(whole.blocks()[pick].shape, whole.blocks()[pick].order);
    exact.blocks.push_back(blocks[pick]);
    exact.blocks.back().coupling = reference_of(coupling);
  }
  return new_model(std::move(architecture), std::move(exact));
}

/// exp(gamma / 2) overflows a float from 178 on.
Model with_large_gammas(Model model) {
  Weights weights = model.weights;
  const Block& block = model.architecture.blocks().back();
  Index place = block.first_parameter + block.shape.gammas();
  for (const float gamma : {39.5F, 40.5F, 200.0F, -2.0F}) weights.parameters[place++] = gamma;
  model.set_weights(std::move(weights));
  return model;
}

Model model_named(const std::string& full_name) {
  const std::size_t slash = full_name.find('/');
  const std::string name = full_name.substr(0, slash);
  const Coupling coupling = slash == std::string::npos ? Coupling() : Coupling{full_name.substr(slash + 1)};
  if (name == "wide") return perturbed(new_model_of({1, 2, 3}, false, coupling));
  if (name == "one_wide") return perturbed(new_model_of({1}, false, coupling));
  if (name == "narrow") return perturbed(new_model_of({9, 10}, false, coupling));
  if (name == "stages") return perturbed(new_model_of({0, 8, 16}, true, coupling));
  if (name == "large_gamma") return with_large_gammas(perturbed(new_table_model(4, 2, 8)));
  const Index first = std::stol(name.substr(name.find('_') + 1));
  if (name.starts_with("images")) return perturbed(new_image_model(first, 392));
  return perturbed(new_table_model(first, 3, std::stol(name.substr(name.rfind('_') + 1)), coupling));
}

Case make_case(Model model) {
  Case made = {std::move(model), {}, {}};
  for (std::uint64_t seed = 100; std::ssize(made.rows) < kDistinctRows; ++seed) {
    std::vector<double> row = normals(made.model.dim(), seed);
    reference::Latent latent = reference::push(made.model.exact, row);
    if (latent.margin < kReluMargin) continue;
    made.rows.push_back(std::move(row));
    made.latents.push_back(std::move(latent));
  }
  return made;
}

}  // namespace

void Model::set_weights(Weights new_weights) {
  weights = std::move(new_weights);
  exact.parameters = widened(weights.parameters);
  exact.rotations = widened(weights.rotations);
}

reference::Coupling reference_of(const Coupling& coupling) {
  const Coupling c = resolve_coupling(coupling);
  return {c.name, c.bins.value_or(0), c.components.value_or(0), c.degree.value_or(0), c.bound.value_or(0)};
}

Model new_table_model(Index dim, Index depth, Index hidden, const Coupling& coupling) {
  return new_model(Architecture::for_tables(dim, depth, hidden, coupling),
                   {.blocks = std::vector<reference::FlowBlock>(depth, {dim, 1, hidden, reference_of(coupling)})});
}

Model new_image_model(Index depth, Index hidden) {
  return new_model(Architecture::for_images(depth, hidden),
                   {.images = true, .blocks = reference::image_blocks(depth, hidden)});
}

Model perturbed(Model model) {
  // Enough to bend the clamp, and less in a deep flow, whose latents would grow with each block.
  const double strength = model.architecture.depth() <= 4 ? 1 : 0.4;
  Weights weights = model.weights;
  for (const Block& block : model.architecture.blocks()) {
    const auto shake = [&](Index first, Index end, double deviation) {
      Index place = block.first_parameter + first;
      for (const double e : normals(end - first, place)) {
        weights.parameters[place++] += static_cast<float>(strength * deviation * e);
      }
    };
    const BlockShape& shape = block.shape;
    const LayerShape last = shape.layer(shape.layers() - 1);
    // With more, a dense flow gets so steep that rounding a latent to float moves its inverse by 1e-4.
    shake(last.weights, last.biases(), (shape.is_dense() ? 2 : 4) / std::sqrt(last.inputs * last.taps));
    shake(last.biases(), shape.offsets(), 1.5);
    shake(shape.offsets(), shape.parameters(), 0.2);
  }
  model.set_weights(std::move(weights));
  return model;
}

Index Case::pick(Index place) const {
  if (place < std::ssize(rows)) return place;
  return static_cast<Index>(philox(counter_of(Purpose::kWeights, {}, place), 1).x % rows.size());
}

std::vector<float> Case::batch(Index count) const {
  std::vector<double> values;
  for (Index place = 0; place < count; ++place) {
    values.insert(values.end(), rows[pick(place)].begin(), rows[pick(place)].end());
  }
  return narrowed(values);
}

const Case& case_named(const std::string& name) {
  static std::map<std::string, Case> cases;
  if (!cases.contains(name)) cases.emplace(name, make_case(model_named(name)));
  return cases.at(name);
}

std::vector<std::string> case_names(bool emulated) {
  std::vector<std::string> names = {"wide", "stages", "table_2_5", "table_7_19", "table_6_0", "large_gamma"};
  if (!emulated) names.insert(names.end(), {"narrow", "images_2", "table_3_1", "table_48_64", "table_131_0"});
  for (const std::string& coupling : coupling_names()) {
    if (coupling == "affine") continue;
    names.push_back("table_7_19/" + coupling);
    // A card's kernels find an element's outputs in one way for all couplings. Only umnn adds to that, by its sums.
    if (!emulated || coupling == "umnn") names.push_back("one_wide/" + coupling);
  }
  if (!emulated) names.emplace_back("stages/rq-spline");
  return names;
}

std::vector<BatchSize> batch_sizes(const std::string& name, bool emulated) {
  if (emulated) return {{2, 3}};
  if (name.starts_with("stages/") || name.starts_with("one_wide/")) return {{1, 1}, {5, 7}};
  if (name.find('/') != std::string::npos) return {{1, 1}, {53, 100}};
  if (name == "stages") return {{1, 1}, {17, 100}, {240, 240}};
  if (case_named(name).model.dim() == kImageDim) return {{1, 1}, {35, 37}};
  return {{1, 1}, {17, 100}, {53, 53}, {240, 240}, {1031, 1100}};
}

Network make_network(Backend& backend, const Model& model, Index max_rows, Network::Use use) {
  return {backend, model.architecture, model.weights, max_rows, use};
}

Pushed forward(Network& network, const std::vector<float>& x) {
  const Table table(network.backend(), x, network.architecture().dim());
  network.forward(table.source(), table.rows());
  return {network.read_output(table.rows().count), network.read_losses(table.rows().count)};
}

std::vector<float> inverse(Network& network, const std::vector<float>& z) {
  const Table table(network.backend(), z, network.architecture().dim());
  network.inverse(table.source(), table.rows());
  return network.read_output(table.rows().count);
}

std::vector<float> gradients(Network& network, const std::vector<float>& x) {
  const Table table(network.backend(), x, network.architecture().dim());
  network.score(table.source(), table.rows());
  network.backward(table.rows().count);
  return network.gradients().read();
}

std::vector<double> normals(Index count, std::uint64_t seed) {
  std::mt19937 engine(seed);
  const auto unit = [&] { return (static_cast<float>(engine() >> 9) + 0.5F) * 0x1p-23F; };
  std::vector<double> values(count);
  for (double& value : values) {
    const float radius = std::sqrt(-2 * std::log(unit()));
    value = radius * std::cos(2 * std::numbers::pi_v<float> * unit());
  }
  return values;
}

}  // namespace haarflow::testing
