#pragma once

#include <memory>

#include "kernels/api/buffer.hpp"
#include "kernels/api/linalg.hpp"
#include "kernels/cuda/card.hpp"

namespace haarflow::gpu {

/// The card must outlive them.
template <class T>
std::unique_ptr<LinalgKernels<T>> make_linalg(Card& card);
std::unique_ptr<ProjectionKernels> make_projections(Card& card);

}  // namespace haarflow::gpu
