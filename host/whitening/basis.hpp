// The random basis in which a spectrum starts, where SweepPlan::has_haar_basis.
#pragma once

#include <vector>

#include "haarflow/monitor.hpp"
#include "host/whitening/plan.hpp"
#include "kernels/api/thread_pool.hpp"

namespace haarflow {

/// (count, dim, dim): the matrix B of each input from `first` on, Haar on O(D). They are drawn on the CPU, so that
/// every back end starts from the same bits.
std::vector<double> haar_bases(ThreadPool& pool, const SweepPlan& plan, Index first, Index count);

/// (inputs, dim, dim): the lower triangular L of each input, with L Lᵀ = B diag(spectrum) Bᵀ.
std::vector<double> factors_in_haar_bases(ThreadPool& pool, const SweepPlan& plan, const Monitor& monitor);

}  // namespace haarflow
