#pragma once

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include "tests/simt/sanitizers.hpp"

namespace haarflow::simt {

/// A stack that takes turns with the host thread, and tells the sanitizers of each switch. A switch orders nothing for
/// ThreadSanitizer, which so sees the fibers as running at once. A fiber never ends, and must not be destroyed.
class Fiber {
 public:
  /// The first resume() calls `main(argument)`, which must not return.
  Fiber(void (*main)(void*), void* argument)
      : stack_(Stacks(kStackBytes).allocate()), tsan_self_(has_tsan() ? __tsan_create_fiber(0) : nullptr) {
    other_side_ = {std::allocator_arg, boost::context::preallocated(stack_.sp, stack_.size, stack_),
                   Stacks(kStackBytes), [this, main, argument](boost::context::fiber&& host) {
                     other_side_ = std::move(host);
                     if (has_asan()) __sanitizer_finish_switch_fiber(nullptr, &host_bottom_, &host_size_);
                     main(argument);
                     return std::move(other_side_);
                   }};
  }

  /// From the host: runs the fiber until it suspends.
  void resume() {
    void* frames = nullptr;
    if (has_asan()) __sanitizer_start_switch_fiber(&frames, static_cast<char*>(stack_.sp) - stack_.size, stack_.size);
    if (has_tsan()) {
      tsan_host_ = __tsan_get_current_fiber();
      __tsan_switch_to_fiber(tsan_self_, kTsanNoSync);
    }
    other_side_ = std::move(other_side_).resume();
    if (has_asan()) __sanitizer_finish_switch_fiber(frames, nullptr, nullptr);
  }

  /// From the fiber: returns to the host until the next resume().
  void suspend() {
    void* frames = nullptr;
    if (has_asan()) __sanitizer_start_switch_fiber(&frames, host_bottom_, host_size_);
    if (has_tsan()) __tsan_switch_to_fiber(tsan_host_, kTsanNoSync);
    other_side_ = std::move(other_side_).resume();
    if (has_asan()) __sanitizer_finish_switch_fiber(frames, &host_bottom_, &host_size_);
  }

 private:
  using Stacks = boost::context::protected_fixedsize_stack;

  /// A sanitizer writes its report from the stack of the fiber at fault, which takes far more than any kernel.
  static constexpr std::size_t kStackBytes = std::size_t{256} << 10;

  boost::context::stack_context stack_;
  boost::context::fiber other_side_;  // Whichever of the two is not running.
  const void* host_bottom_ = nullptr;
  std::size_t host_size_ = 0;
  void* tsan_self_;
  void* tsan_host_ = nullptr;
};

}  // namespace haarflow::simt
