// What the host must know of a coupling.
#pragma once

#include <vector>

#include "kernels/common/flow/coupling_shape.hpp"

namespace haarflow {

/// Parameters that all elements of a block share.
struct SharedTensor {
  const char* name;
  int rows;
  int columns;      ///< 0 for a vector.
  float deviation;  ///< Of the normal distribution that it starts from.
};

struct CouplingTraits {
  const char* name;
  CouplingShape defaults;  ///< Of the sizes that it uses.
  int (*outputs)(const CouplingShape&);
  bool inverts_numerically = false;
  std::vector<SharedTensor> (*tensors)(const CouplingShape&) = nullptr;  ///< In the order of the parameters.
};

}  // namespace haarflow
