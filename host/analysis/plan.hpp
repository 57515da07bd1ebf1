// From the options of an analysis to the sweep that answers it.
#pragma once

#include <vector>

#include "haarflow/analyze.hpp"
#include "host/inputs/parts.hpp"
#include "host/whitening/plan.hpp"

namespace haarflow {

/// An analysis with every default filled in and every option checked.
struct AnalysisPlan {
  /// Throws InvalidArgument, and warns of a target or an ActNorm that makes little sense.
  AnalysisPlan(const Inputs& given_inputs, const AnalyzeOptions& options, const Monitor& monitor);

  const AsGiven& given() const { return inputs.parts().first; }
  /// (dim): the sweep starts from the covariance of scale * (x / given().divisor - given().mean).
  std::vector<double> scale() const;

  Inputs inputs;
  double s_floor;
  double target;
  bool actnorm;
  SweepPlan sweep;  ///< Its input is what the first block sees.
};

}  // namespace haarflow
