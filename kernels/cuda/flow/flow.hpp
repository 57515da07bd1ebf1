#pragma once

#include <memory>

#include "kernels/api/flow.hpp"
#include "kernels/cuda/card.hpp"

namespace haarflow::gpu {

/// The flow kernels of a card, which must outlive them. It loads cuBLAS.
std::unique_ptr<FlowKernels> make_flow_kernels(Card& card, const FlowShape& shape);

}  // namespace haarflow::gpu
