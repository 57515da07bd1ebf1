#pragma once

#include <vector>

#include "haarflow/monitor.hpp"
#include "haarflow/vi.hpp"
#include "host/vi/model.hpp"

namespace haarflow {

struct Optimum {
  double objective = 0;
  std::vector<double> mean;
  std::vector<double> factor;  ///< (dim, dim), lower triangular.
  std::vector<double> mode;    ///< Of the posterior.
};

/// Minimises F, through one member of the batch. If the gradient has not fallen to 1e-13 M after `cap` iterations, it
/// warns by how much F may be too high, or throws RuntimeFailure if that is more than 1e-9.
Optimum find_optimum(ViBatch& batch, const RegressionModel& model, const Monitor& monitor, Index cap = 10'000);

/// Fills in the optimum, the posterior and both theorems.
void describe_optimum(const Optimum& optimum, const RegressionModel& model, ViResult& result);

}  // namespace haarflow
