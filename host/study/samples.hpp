// The images that a study draws from each network, for its Figure 5.
#pragma once

#include "kernels/common/scalar.hpp"

namespace haarflow {

inline constexpr Index kStudySamples = 16;
inline constexpr double kStudyTemperature = 0.7;

}  // namespace haarflow
