#include "host/flow/architecture.hpp"
#include "kernels/api/blas.hpp"
#include "kernels/api/factories.hpp"
#include "kernels/common/flow/actnorm.hpp"
#include "kernels/common/flow/batches.hpp"
#include "kernels/common/flow/couplings/list.hpp"

namespace haarflow {
namespace {

using couplings::CouplingTraits;

/// Below this, data that an ActNorm has scaled would meet only the tails.
constexpr double kLeastBound = 0.01;
/// A knot has the rounding of the bound, which beyond this would spoil a round trip to 1e-4.
constexpr double kMostBound = 50;

const std::vector<CouplingTraits>& every_coupling() {
  static const std::vector<CouplingTraits> kAll = couplings::all_traits();
  return kAll;
}

int kind_of(const std::string& name) {
  return static_cast<int>(chosen_places("⟨coupling⟩", {name}, every_coupling(), &CouplingTraits::name).front());
}

template <class Given, class Size>
void resolve_size(const CouplingTraits& traits, std::string_view option, Size CouplingShape::* size,
                  std::optional<Given>& given, Given least, Given most) {
  if (traits.defaults.*size > 0) {
    given = given.value_or(traits.defaults.*size);
    if (*given >= least && *given <= most) return;
    reject("{} is {}, but must be from {} to {}", option, *given, least, most);
  }
  if (!given) return;
  std::vector<std::string_view> users;
  for (const CouplingTraits& other : every_coupling()) {
    if (other.defaults.*size > 0) users.emplace_back(other.name);
  }
  reject("{} means nothing to the {} coupling; leave it out, or choose a ⟨coupling⟩ from {}", option, traits.name,
         fmt::join(users, ", "));
}

/// out[4c + 2a + b, i, j] = in[c, 2i + a, 2j + b], after the reordering `in`, which may be empty.
std::vector<std::int32_t> downsampled(std::vector<std::int32_t> in, Index side) {
  if (in.empty()) {
    in.resize(kImageDim);
    std::iota(in.begin(), in.end(), 0);
  }
  const Index half = side / 2;
  std::vector<std::int32_t> out(kImageDim);
  for (Index k = 0; k < kImageDim; ++k) {
    const Index channel = k / (half * half);
    const Index row = 2 * (k / half % half) + channel / 2 % 2;
    const Index col = 2 * (k % half) + channel % 2;
    out[k] = in[(channel / 4 * side + row) * side + col];
  }
  return out;
}

/// Weights N(0, 2 / (fan_in + fan_out)), and biases uniform within 1 / sqrt(fan_in).
void draw_layer(std::uint64_t seed, Index block, int index, const LayerShape& layer, std::span<float> parameters) {
  const Index fan_in = layer.inputs * layer.taps;
  const float deviation = std::sqrt(2 / static_cast<float>(fan_in + layer.outputs * layer.taps));
  for (Index row = 0; row < layer.outputs; ++row) {
    const auto words = [&](Index k) { return philox(counter_of(Purpose::kWeights, {block, row, index}, k), seed); };
    for (Index k = 0; k < fan_in; ++k) {
      const Words w = words(k);
      parameters[layer.weights + row * fan_in + k] = deviation * normal_pair(w.x, w.y).first;
    }
    const Words w = words(fan_in);
    parameters[layer.biases() + row] = static_cast<float>((2 * uniform(w.x, w.y) - 1) / std::sqrt(fan_in));
  }
}

/// They take the random numbers of a layer after the subnet's.
void draw_shared(std::uint64_t seed, Index block, const BlockShape& shape, std::span<float> parameters) {
  for (const CouplingTensor& tensor : coupling_tensors(shape)) {
    for (Index k = tensor.first; k < tensor.end && tensor.deviation > 0; ++k) {
      const Words w = philox(counter_of(Purpose::kWeights, {block, 0, shape.layers()}, k - shape.shared()), seed);
      parameters[k] = tensor.deviation * normal_pair(w.x, w.y).first;
    }
  }
}

}  // namespace

std::vector<std::string> coupling_names() {
  std::vector<std::string> names;
  for (const CouplingTraits& traits : every_coupling()) names.emplace_back(traits.name);
  return names;
}

Coupling resolve_coupling(const Coupling& coupling) {
  const CouplingTraits& traits = every_coupling()[kind_of(coupling.name)];
  Coupling resolved = coupling;
  resolve_size<Index>(traits, "⟨bins⟩", &CouplingShape::bins, resolved.bins, traits.least_bins, kMaxBins);
  resolve_size<Index>(traits, "⟨components⟩", &CouplingShape::components, resolved.components, 1, kMaxComponents);
  resolve_size<Index>(traits, "⟨degree⟩", &CouplingShape::degree, resolved.degree, 1, kMaxDegree);
  resolve_size<double>(traits, "⟨bound⟩", &CouplingShape::bound, resolved.bound, kLeastBound, kMostBound);
  return resolved;
}

BlockShape with_coupling(BlockShape shape, const Coupling& coupling) {
  const Coupling resolved = resolve_coupling(coupling);
  shape.coupling = {.kind = kind_of(resolved.name),
                    .bins = static_cast<int>(resolved.bins.value_or(0)),
                    .components = static_cast<int>(resolved.components.value_or(0)),
                    .degree = static_cast<int>(resolved.degree.value_or(0)),
                    .bound = static_cast<float>(resolved.bound.value_or(0))};
  shape.outputs = every_coupling()[shape.coupling.kind].outputs(shape.coupling);
  for (const CouplingTensor& tensor : coupling_tensors(shape)) {
    shape.coupling.shared += static_cast<int>(tensor.end - tensor.first);
  }
  return shape;
}

std::string_view coupling_name(const CouplingShape& coupling) { return every_coupling()[coupling.kind].name; }

bool inverts_numerically(const CouplingShape& coupling) { return every_coupling()[coupling.kind].inverts_numerically; }

std::vector<CouplingTensor> coupling_tensors(const BlockShape& shape) {
  const CouplingTraits& traits = every_coupling()[shape.coupling.kind];
  std::vector<CouplingTensor> tensors;
  if (traits.tensors == nullptr) return tensors;
  Index first = shape.shared();
  for (const couplings::SharedTensor& tensor : traits.tensors(shape.coupling)) {
    std::vector<Index> sizes = {tensor.rows};
    if (tensor.columns > 0) sizes.push_back(tensor.columns);
    const Index end = first + tensor.rows * std::max(tensor.columns, 1);
    tensors.push_back({fmt::format("coupling.{}", tensor.name), sizes, first, end, tensor.deviation});
    first = end;
  }
  return tensors;
}

Architecture Architecture::for_images(Index depth, Index hidden, const Coupling& coupling) {
  constexpr Index kStage = 8;
  Architecture architecture;
  std::vector<std::int32_t> order;
  for (Index block = 0; block < kImageBlocks; ++block) {
    if (block == 0) order = downsampled(std::move(order), kImageSide);
    if (block == kStage) order = downsampled(std::move(order), kWideBlock.side);
    if (block < kImageBlocks - depth) continue;
    const BlockShape dense = {.channels = kImageDim, .hidden = hidden};
    const BlockShape& shape = block < kStage ? kWideBlock : (block < 2 * kStage ? kNarrowBlock : dense);
    architecture.add(with_coupling(shape, coupling), std::exchange(order, {}));
  }
  return architecture;
}

Architecture Architecture::for_tables(Index dim, Index depth, Index hidden, const Coupling& coupling, Index context) {
  Architecture architecture;
  const BlockShape shape = with_coupling({.channels = context + dim, .hidden = hidden, .context = context}, coupling);
  for (Index block = 0; block < depth; ++block) architecture.add(shape);
  return architecture;
}

void Architecture::add(const BlockShape& shape, std::vector<std::int32_t> order) {
  blocks_.push_back({shape, std::move(order), parameters_, rotation_entries_});
  parameters_ += shape.parameters();
  rotation_entries_ += shape.channels * shape.channels;
}

void Design::check() const {
  check_dim(context + dim, "the data");
  if (images && depth > kImageBlocks) {
    reject("⟨depth⟩ is {}, but the network for images has {} blocks", depth, kImageBlocks);
  }
  check_range(depth, 1, images ? kImageBlocks : kMaxLayers, "⟨depth⟩");
  check_range(hidden, 1, kMaxDim, "⟨hidden⟩");
  const Architecture blocks = architecture();
  check_fits_in_memory(static_cast<double>(blocks.parameters() + blocks.rotation_entries()) * 2 * sizeof(float),
                       "the network", "lower ⟨depth⟩ or ⟨hidden⟩");
}

Architecture Design::architecture() const {
  return images ? Architecture::for_images(depth, hidden, coupling)
                : Architecture::for_tables(dim, depth, hidden, coupling, context);
}

Weights initial_weights(const Architecture& architecture, std::uint64_t seed, ThreadPool& pool) {
  Weights weights = {std::vector<float>(architecture.parameters()),
                     std::vector<float>(architecture.rotation_entries())};
  const std::unique_ptr<Backend> cpu = make_cpu_backend(pool);
  for (Index index = 0; index < architecture.depth(); ++index) {
    const Block& block = architecture.blocks()[index];
    const BlockShape& shape = block.shape;
    const std::span<float> parameters = std::span(weights.parameters).subspan(block.first_parameter);
    for (int layer = 0; layer + 1 < shape.layers(); ++layer) {
      draw_layer(seed, index, layer, shape.layer(layer), parameters);
    }
    std::ranges::fill(parameters.subspan(shape.gammas(), shape.channels), kUnitGamma);
    draw_shared(seed, index, shape, parameters);

    const Index turned = shape.channels - shape.context;
    std::vector<double> q(turned * turned, 1);
    if (turned > 1) {
      cpu->whitening<double>().haar({.group = Group::kSpecialOrthogonal,
                                     .seed = seed,
                                     .dim = turned,
                                     .range = {.first_layer = index},
                                     .count = 1,
                                     .rotations = {q.data(), std::ssize(q)}});
    }
    const auto rotation = blas::dense(&weights.rotations[block.first_rotation], shape.channels, shape.channels);
    for (Index j = 0; j < shape.context; ++j) rotation(j, j) = 1;
    for (Index at = 0; at < turned * turned; ++at)
      rotation(shape.context + at / turned, shape.context + at % turned) = static_cast<float>(q[at]);
  }
  return weights;
}

}  // namespace haarflow
