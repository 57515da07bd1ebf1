#pragma once

#include <memory>

#include "kernels/api/vi.hpp"
#include "kernels/cuda/card.hpp"

namespace haarflow::gpu {

/// It loads no library. The card must outlive it.
std::unique_ptr<ViBatch> make_vi(Card& card, const ViProblem& problem);

}  // namespace haarflow::gpu
