#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <string>

#include "haarflow/error.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow::cpu {

/// Memory aligned to 64 bytes, for std::free. It is not touched, so pages that are never used cost nothing.
inline void* allocate_aligned(Index bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, 64, bytes) != 0) {
    throw RuntimeFailure("out of memory: cannot allocate " + std::to_string(bytes) + " bytes");
  }
  return memory;
}

struct Free {
  void operator()(void* memory) const noexcept { std::free(memory); }
};

template <class T>
using AlignedArray = std::unique_ptr<T[], Free>;

template <class T>
AlignedArray<T> aligned_array(Index size) {
  return AlignedArray<T>(static_cast<T*>(allocate_aligned(size * Index{sizeof(T)})));
}

}  // namespace haarflow::cpu
