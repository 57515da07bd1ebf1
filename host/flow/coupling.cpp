#include "host/flow/coupling.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "haarflow/error.hpp"
#include "host/io/quote.hpp"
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
  const std::vector<std::string> names = coupling_names();
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<int>(found - names.begin());
  throw InvalidArgument(fmt::format("--coupling is {}, but must be one of {}", quote(name), fmt::join(names, ", ")));
}

template <class Given, class Size>
void resolve_size(const CouplingTraits& traits, std::string_view option, Size CouplingShape::* size,
                  std::optional<Given>& given, Given least, Given most) {
  if (traits.defaults.*size > 0) {
    given = given.value_or(traits.defaults.*size);
    if (*given >= least && *given <= most) return;
    throw InvalidArgument(fmt::format("{} is {}, but must be from {} to {}", option, *given, least, most));
  }
  if (!given) return;
  std::vector<std::string_view> users;
  for (const CouplingTraits& other : every_coupling()) {
    if (other.defaults.*size > 0) users.emplace_back(other.name);
  }
  throw InvalidArgument(fmt::format("{} means nothing to the {} coupling; leave it out, or choose a --coupling from {}",
                                    option, traits.name, fmt::join(users, ", ")));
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
  resolve_size<Index>(traits, "--bins", &CouplingShape::bins, resolved.bins, traits.least_bins, kMaxBins);
  resolve_size<Index>(traits, "--components", &CouplingShape::components, resolved.components, 1, kMaxComponents);
  resolve_size<Index>(traits, "--degree", &CouplingShape::degree, resolved.degree, 1, kMaxDegree);
  resolve_size<double>(traits, "--bound", &CouplingShape::bound, resolved.bound, kLeastBound, kMostBound);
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

}  // namespace haarflow
