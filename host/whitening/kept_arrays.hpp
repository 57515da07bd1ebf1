// The arrays that a sweep keeps. Chunks are rotation-major, and the arrays' first axes are (input, rotation).
#pragma once

#include <optional>
#include <vector>

#include "host/io/array_writer.hpp"
#include "host/whitening/plan.hpp"
#include "host/whitening/window.hpp"

namespace haarflow {

/// Takes the arrays of the plan's two layouts; each is there if and only if its layout is.
struct SweepWriters {
  std::optional<ArrayWriter> trajectories;
  std::optional<ArrayWriter> covariances;
};

/// Gathers a chunk's S, window after window, for `SweepWriters::trajectories`.
class KeptTrajectories {
 public:
  KeptTrajectories(const SweepPlan& plan, const ArrayWriter& writer) : plan_(plan), writer_(writer) {}

  void add(const WindowValues& window);

  /// After the chunk's last window.
  void write(const Window& window) const;

 private:
  const SweepPlan& plan_;
  const ArrayWriter& writer_;
  std::vector<double> history_;  ///< Layer after layer, from 0.
};

/// Writes Σ at a kept layer for the window's trajectories. It is NaN where `s` is; if the chunk never got to that
/// layer, `s` and `matrices` are empty and all are NaN.
template <class T>
void write_covariances(const SweepPlan& plan, const ArrayWriter& writer, const Window& window, Index layer,
                       std::span<const double> s, std::span<const T> matrices);

}  // namespace haarflow
