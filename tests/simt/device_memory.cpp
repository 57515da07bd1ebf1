#include <cstdlib>
#include <cstring>

#include "tests/simt/fault.hpp"
#include "tests/simt/machine_state.hpp"
#include "tests/simt/sanitizers.hpp"

namespace haarflow::simt {

void* DeviceMemory::allocate(Index bytes) {
  constexpr std::size_t kAlignment = 256;  // As cudaMalloc's.
  void* memory = nullptr;
  if (posix_memalign(&memory, kAlignment, bytes) != 0) fault("the host has no memory left to play the card's");
  std::memset(memory, kNaNFill, bytes);
  if (has_asan()) __asan_poison_memory_region(memory, bytes);
  sizes_.emplace(static_cast<const char*>(memory), bytes);
  return memory;
}

Index DeviceMemory::release(void* memory) {
  const auto node = sizes_.extract(static_cast<const char*>(memory));
  if (node.empty()) return 0;
  std::free(memory);
  return node.mapped();
}

bool DeviceMemory::holds(const void* memory, Index bytes) const {
  const auto after = sizes_.upper_bound(static_cast<const char*>(memory));
  if (after == sizes_.begin()) return false;
  const auto& [start, size] = *std::prev(after);
  const auto offset = reinterpret_cast<std::intptr_t>(memory) - reinterpret_cast<std::intptr_t>(start);
  return bytes >= 0 && offset + bytes <= size;
}

void DeviceMemory::set_accessible(bool accessible) const {
  if (!has_asan()) return;
  for (const auto& [start, size] : sizes_) {
    (accessible ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start, size);
  }
}

}  // namespace haarflow::simt
