#pragma once

#include "haarflow/error.hpp"

namespace haarflow {

/// The one failure of a training run that is not the machine's, so that another network may well train.
class Diverged : public RuntimeFailure {
 public:
  using RuntimeFailure::RuntimeFailure;
};

}  // namespace haarflow
