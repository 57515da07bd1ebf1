#pragma once

#include "haarflow/sweep.hpp"
#include "host/whitening/kept_arrays.hpp"
#include "host/whitening/plan.hpp"

namespace haarflow {

/// Runs the plan, chunk after chunk, on any back end. The result's arrays stay empty.
SweepResult run_sweep(Device& device, const SweepPlan& plan, const SweepWriters& writers, const Monitor& monitor);

}  // namespace haarflow
