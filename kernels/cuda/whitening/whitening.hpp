#pragma once

#include <memory>

#include "kernels/cuda/card.hpp"

namespace haarflow::gpu {

/// The whitening kernels of a card, which must outlive them.
template <class T>
std::unique_ptr<WhiteningKernels<T>> make_whitening(Card& card);

}  // namespace haarflow::gpu
