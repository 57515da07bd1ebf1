#pragma once

#include "kernels/cuda/linalg/library_batch.hpp"

namespace haarflow::gpu {

/// Whether cholesky_on_chip() serves.
template <class T>
bool cholesky_fits(const Card& card, Index dim);

template <class T>
void cholesky_on_chip(Card& card, const CholeskyArgs<T>& args);

/// The same through cuSOLVER, a batch's capacity at a time. It overwrites the batch.
template <class T>
void cholesky_with_libraries(const LibraryBatch<T>& batch, const CholeskyArgs<T>& args);

}  // namespace haarflow::gpu
