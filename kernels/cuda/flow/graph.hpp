#pragma once

#include <functional>

#include "kernels/cuda/card.hpp"

namespace haarflow::gpu {

/// Captures what `calls` queues on the card's stream, and returns a function that queues it all as one graph.
/// `calls` runs twice, and must not allocate, copy or wait. If it throws, the stream is left as it was. Another thread
/// that waits for the whole card spoils a capture; `calls` itself is then returned, and gives the same bits.
std::function<void()> record_graph(Card& card, const std::function<void()>& calls);

}  // namespace haarflow::gpu
