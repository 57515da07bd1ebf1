#pragma once

#include <memory>

#include "kernels/api/batched.hpp"
#include "kernels/cuda/card.hpp"

namespace haarflow::gpu {

/// The batched kernels of a card, which must outlive them.
std::unique_ptr<BatchedKernels> make_batched(Card& card);

/// Completes an operation whose Cholesky factorisation or eigenvalues are queued: screens the matrices, derives the
/// outputs from `factors` if it has to, and writes NaN for bad items.
template <class T>
void finish_batch(Card& card, const BatchArgs<T>& args, const T* factors);

/// Queues an operation that is_step().
void queue_step(Card& card, const BatchArgs<double>& args, Scratch& scratch);

}  // namespace haarflow::gpu
