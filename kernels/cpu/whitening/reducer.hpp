#pragma once

#include <memory>

#include "kernels/cpu/workers.hpp"

namespace haarflow::cpu {

/// A reducer's memory for one layer.
struct LayerSums {
  double* moments;      ///< (3, inputs).
  std::uint32_t* bins;  ///< (slots + 1); the last takes the trajectories that took no step.
  double* extremes;     ///< (kSeries, 2).
  ClusterSums* clusters;
};

std::unique_ptr<Reducer> make_reducer(const Context& context, const ReducerShape& shape);

}  // namespace haarflow::cpu
