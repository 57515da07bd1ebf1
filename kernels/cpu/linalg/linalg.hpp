#pragma once

#include <memory>

#include "kernels/api/buffer.hpp"
#include "kernels/api/linalg.hpp"
#include "kernels/cpu/workers.hpp"

namespace haarflow::cpu {

/// The arguments must outlive it.
std::unique_ptr<LinalgKernels> make_linalg(Backend& backend, const Context& context);

}  // namespace haarflow::cpu
