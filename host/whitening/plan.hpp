// From a sweep's options to a checked job, and from that to chunks that fit.
#pragma once

#include <functional>
#include <optional>

#include "haarflow/sweep.hpp"
#include "host/io/array_writer.hpp"
#include "kernels/api/whitening.hpp"

namespace haarflow {

/// A sweep with every default filled in and every limit checked.
struct SweepPlan {
  /// Throws InvalidArgument for a bad option, or for statistics that cannot fit in memory.
  SweepPlan(Inputs sweep_inputs, SweepOptions given);

  Index trajectories() const { return shape.inputs * shape.rotations; }
  bool is_complex() const { return shape.group == Group::kUnitary; }
  /// The theorems say nothing of permutations, whether drawn or replayed.
  bool has_bounds() const;
  bool exact_quartiles() const;
  /// The mean ratio as S -> 0 under Haar rotations: the share of the free entries of Σ - I that a block keeps.
  double limiting_ratio() const;

  /// Nothing for an array that is not kept.
  std::optional<OutputLayout> trajectories_layout() const;
  std::optional<OutputLayout> covariances_layout() const;

  Inputs inputs;
  SweepOptions options;  ///< With `active`, `layers`, `rotations` and `stop` as they take effect.
  SweepShape shape;
};

/// The largest chunk, down from `wanted`, that keeps 32-bit batch sizes and for which `bytes` is within `budget`.
/// Throws InvalidArgument if a single trajectory does not fit.
ChunkShape fit_chunk(ChunkShape wanted, Index dim, const std::function<Index(ChunkShape)>& bytes, Index budget);

}  // namespace haarflow
