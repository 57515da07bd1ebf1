// The sanitizers' hooks. The layer is compiled once, without instrumentation, so they are weak: each is null unless the
// program was linked with its sanitizer.
#pragma once

#include <cstddef>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): these are the sanitizers' names.
extern "C" {
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* memory, std::size_t bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* memory, std::size_t bytes);
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** frames, const void* new_bottom, std::size_t new_size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* frames, const void** old_bottom, std::size_t* old_size);
[[gnu::weak]] void __tsan_acquire(void* clock);
[[gnu::weak]] void __tsan_release(void* clock);
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace haarflow::simt {

/// The flag for a switch of fibers that orders nothing.
inline constexpr unsigned kTsanNoSync = 1;

inline bool has_asan() { return &__asan_poison_memory_region != nullptr; }
inline bool has_tsan() { return &__tsan_acquire != nullptr; }

}  // namespace haarflow::simt
