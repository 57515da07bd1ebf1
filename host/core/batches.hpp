#pragma once

#include <algorithm>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// The most dim x dim matrices in one call to a back end. Vendor libraries index a batch with 32 bits.
inline Index max_batch(Index dim) { return ((Index{1} << 31) - 1) / (dim * dim); }

/// The matrices of a batch that is to take about `bytes`; at least one.
template <class T>
Index batch_of(Index dim, Index bytes) {
  return std::clamp<Index>(bytes / (dim * dim * Index{sizeof(T)}), 1, max_batch(dim));
}

}  // namespace haarflow
