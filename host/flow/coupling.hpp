// The couplings by their names, with their sizes and their own parameters.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/common/flow/block_shape.hpp"

namespace haarflow {

/// A coupling as the options name it.
struct Coupling {
  std::string name = "affine";
  std::optional<Index> bins = {};        ///< Of a spline.
  std::optional<Index> components = {};  ///< Of flowpp and naf; the polynomials of sos; the embedding of umnn.
  std::optional<Index> degree = {};      ///< Of the polynomials of sos.
  std::optional<double> bound = {};      ///< B: the splines, sos and umnn are linear beyond -B and B.

  bool operator==(const Coupling&) const = default;
};

std::vector<std::string> coupling_names();

/// With exactly those sizes set that the coupling uses, to their defaults where none is given. Throws InvalidArgument,
/// naming the option, for an unknown name, a size that the coupling does not use, or one out of range.
Coupling resolve_coupling(const Coupling& coupling);

/// The shape with this coupling in place of its own. Throws as resolve_coupling() does.
BlockShape with_coupling(BlockShape shape, const Coupling& coupling);

std::string_view coupling_name(const CouplingShape& coupling);
bool inverts_numerically(const CouplingShape& coupling);

/// Some of the parameters that a coupling has of its own.
struct CouplingTensor {
  std::string name;  ///< As a checkpoint has it within the block, such as "coupling.hidden_bias".
  std::vector<Index> shape;
  Index first;  ///< Among the block's parameters.
  Index end;
  float deviation;  ///< Of the normal distribution that it starts from.
};

/// They fill the block's parameters from `shape.shared()` to the end. Most couplings have none.
std::vector<CouplingTensor> coupling_tensors(const BlockShape& shape);

}  // namespace haarflow
