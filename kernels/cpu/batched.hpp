#pragma once

#include <memory>

#include "kernels/api/batched.hpp"
#include "kernels/cpu/workers.hpp"

namespace haarflow::cpu {

/// All arguments must outlive the kernels.
std::unique_ptr<BatchedKernels> make_batched(Backend& backend, const Context& context, KeptWorkers<double>& real,
                                             KeptWorkers<Complex>& complex);

}  // namespace haarflow::cpu
