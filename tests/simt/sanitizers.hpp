// The sanitizers' hooks. The layer is compiled once, without instrumentation, and each hook is null unless the program
// was linked with its sanitizer.
#pragma once

#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#include <sanitizer/tsan_interface.h>

#pragma weak __asan_poison_memory_region
#pragma weak __asan_unpoison_memory_region
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber
#pragma weak __tsan_acquire
#pragma weak __tsan_release
#pragma weak __tsan_create_fiber
#pragma weak __tsan_get_current_fiber
#pragma weak __tsan_switch_to_fiber

namespace haarflow::simt {

inline bool has_asan() { return &__asan_poison_memory_region != nullptr; }
inline bool has_tsan() { return &__tsan_acquire != nullptr; }

}  // namespace haarflow::simt
