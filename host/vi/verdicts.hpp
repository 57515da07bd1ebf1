#pragma once

#include "haarflow/monitor.hpp"
#include "haarflow/vi.hpp"

namespace haarflow {

/// Sets the flags of each descent from its objective, which becomes NaN from where it overflowed. Warns once of each
/// kind of trouble.
void judge_descents(ViResult& result, double tolerance, const Monitor& monitor);

}  // namespace haarflow
