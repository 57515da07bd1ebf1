#pragma once

#include <optional>

#include "haarflow/sweep.hpp"
#include "host/io/array_writer.hpp"
#include "host/whitening/plan.hpp"

namespace haarflow {

/// Takes the arrays of the plan's two layouts; each is there if and only if its layout is.
struct SweepWriters {
  std::optional<ArrayWriter> trajectories;
  std::optional<ArrayWriter> covariances;
};

/// Runs the plan, chunk after chunk, on any back end. The result's arrays stay empty.
SweepResult run_sweep(Device& device, const SweepPlan& plan, const SweepWriters& writers, const Monitor& monitor);

}  // namespace haarflow
