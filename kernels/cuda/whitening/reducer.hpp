#pragma once

#include "kernels/cuda/card.hpp"

namespace haarflow::gpu {

std::unique_ptr<Reducer> make_reducer(Card& card, const ReducerShape& shape);

}  // namespace haarflow::gpu
