#pragma once

#include <optional>

#include "host/analysis/plan.hpp"

namespace haarflow {

struct AnalysisOutcome {
  Analysis analysis;
  std::optional<Index> first_to_arrive;  ///< The rotation of the trajectory that took `analysis.blocks.fewest`.
};

AnalysisOutcome run_analysis(Device& device, const AnalysisPlan& plan, const Monitor& monitor);

}  // namespace haarflow
