#pragma once

#include "host/black_box/target.hpp"

namespace haarflow::black_box {

/// How good a q is, from draws that played no part in finding it.
struct Assessment {
  double objective = 0;
  double standard_error = 0;
  double looseness = 0;
};

/// It also probes the smoothness around q's mean. The start gets fewer draws than the end.
Assessment assess(Target& target, const Plan& plan, const Iterate& q, Stage stage, const Monitor& monitor);

}  // namespace haarflow::black_box
