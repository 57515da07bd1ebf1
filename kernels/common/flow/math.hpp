// The float functions of the couplings' formulas.
#pragma once

#include "kernels/common/scalar.hpp"

namespace haarflow::math {

HAARFLOW_HD float exp(float x) { return std::exp(x); }
HAARFLOW_HD float tanh(float x) { return std::tanh(x); }

}  // namespace haarflow::math
