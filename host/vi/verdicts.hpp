#pragma once

#include <array>
#include <string_view>

#include "haarflow/monitor.hpp"
#include "haarflow/vi.hpp"

namespace haarflow {

inline constexpr std::string_view kConverged = "converged";
inline constexpr std::string_view kNotConverged = "not converged";
inline constexpr std::string_view kWorseThanStart = "worse than start";
inline constexpr std::string_view kFailed = "failed";
inline constexpr std::array kVerdicts = {kConverged, kNotConverged, kWorseThanStart, kFailed};

/// Sets the verdict of each descent from its objective, which becomes NaN from where it overflowed. Warns once of each
/// kind of trouble.
void judge_descents(ViResult& result, double tolerance, const Monitor& monitor);

}  // namespace haarflow
