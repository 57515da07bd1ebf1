#pragma once

#include <memory>

#include "kernels/api/buffer.hpp"
#include "kernels/api/linalg.hpp"
#include "kernels/cpu/workers.hpp"

namespace haarflow::cpu {

/// All arguments must outlive the kernels.
template <class T>
std::unique_ptr<LinalgKernels<T>> make_linalg(Backend& backend, int threads, KeptWorkers<T>& workers);
std::unique_ptr<ProjectionKernels> make_projections(ThreadPool& pool);

}  // namespace haarflow::cpu
