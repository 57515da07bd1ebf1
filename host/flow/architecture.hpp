// What a flow is made of: its couplings, by their names, its blocks, and the numbers that it starts from.
#pragma once

#include "host/core/common.hpp"
#include "kernels/api/thread_pool.hpp"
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

inline constexpr Index kImageBlocks = 20;

struct Block {
  BlockShape shape;
  std::vector<std::int32_t> order;  ///< The block's feature j is feature order[j] of what comes before; or empty.
  Index first_parameter;
  Index first_rotation;
};

class Architecture {
 public:
  /// The last `depth` blocks of the network of Draxler, Schnörr and Köthe (2022), appendix A.1: 8 after one
  /// down-sampling, 8 after another, and 4 dense ones of this width.
  static Architecture for_images(Index depth, Index hidden, const Coupling& coupling = {});
  static Architecture for_tables(Index dim, Index depth, Index hidden, const Coupling& coupling = {},
                                 Index context = 0);

  void add(const BlockShape& shape, std::vector<std::int32_t> order = {});

  const std::vector<Block>& blocks() const { return blocks_; }
  Index depth() const { return std::ssize(blocks_); }
  Index dim() const { return blocks_.front().shape.features(); }  ///< With the context.
  Index context() const { return blocks_.front().shape.context; }
  Index parameters() const { return parameters_; }
  Index rotation_entries() const { return rotation_entries_; }

 private:
  std::vector<Block> blocks_;
  Index parameters_ = 0;
  Index rotation_entries_ = 0;
};

/// What fixes a flow's blocks.
struct Design {
  bool images = false;
  Index dim = 0;
  Index depth = 0;
  Index hidden = 0;
  Coupling coupling = Coupling();
  Index context = 0;  ///< Features before those of `dim`, as in BlockShape.

  /// Throws InvalidArgument, naming the option, for a design that cannot be built or would not fit in memory.
  void check() const;
  Architecture architecture() const;
};

struct Weights {
  std::vector<float> parameters;  ///< Trained.
  std::vector<float> rotations;   ///< Fixed: each block's Q, row-major.
};

/// Weights with which each block is its rotation, or nearly, drawn uniformly from SO(channels). Always made on the CPU,
/// so that every back end starts from the same bits.
Weights initial_weights(const Architecture& architecture, std::uint64_t seed, ThreadPool& pool);

}  // namespace haarflow
