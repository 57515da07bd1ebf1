#pragma once

#include <vector>

#include "haarflow/dataset.hpp"
#include "haarflow/monitor.hpp"
#include "kernels/api/thread_pool.hpp"

namespace haarflow {

/// LinearFit::before, as a whole symmetric matrix. Throws InvalidArgument if the data is constant.
std::vector<double> second_moments(const Dataset& data, ThreadPool& pool, const Monitor& monitor);

}  // namespace haarflow
