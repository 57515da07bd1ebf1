#pragma once

#include <memory>

#include "kernels/api/vi.hpp"
#include "kernels/cpu/workers.hpp"

namespace haarflow::cpu {

std::unique_ptr<ViBatch> make_vi(Backend& backend, const Context& context, const ViProblem& problem);

}  // namespace haarflow::cpu
