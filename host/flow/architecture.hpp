// Which blocks a flow has, and the numbers that it starts from.
#pragma once

#include <cstdint>
#include <vector>

#include "host/flow/coupling.hpp"
#include "kernels/api/thread_pool.hpp"
#include "kernels/common/flow/block_shape.hpp"

namespace haarflow {

inline constexpr Index kImageSide = 28;
inline constexpr Index kImageDim = kImageSide * kImageSide;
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
  static Architecture for_tables(Index dim, Index depth, Index hidden, const Coupling& coupling = {});

  void add(const BlockShape& shape, std::vector<std::int32_t> order = {});

  const std::vector<Block>& blocks() const { return blocks_; }
  Index depth() const { return std::ssize(blocks_); }
  Index dim() const { return blocks_.front().shape.features(); }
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
