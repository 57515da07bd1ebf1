#pragma once

#include <memory>

#include "kernels/api/flow.hpp"
#include "kernels/cpu/workers.hpp"

namespace haarflow::cpu {

std::unique_ptr<FlowKernels> make_flow(const Context& context, const FlowShape& shape);

}  // namespace haarflow::cpu
