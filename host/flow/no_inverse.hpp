#pragma once

#include "haarflow/error.hpp"

namespace haarflow {

/// A numerical inverse found no root. That is the flow's fault and not the machine's, so its scores still hold.
class NoInverse : public RuntimeFailure {
 public:
  using RuntimeFailure::RuntimeFailure;
};

}  // namespace haarflow
