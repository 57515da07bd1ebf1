#include "kernels/api/thread_pool.hpp"

#include <algorithm>
#include <chrono>
#include <string>
#include <system_error>
#include <utility>

#include "haarflow/error.hpp"
#include "kernels/api/host_resources.hpp"

namespace haarflow {
namespace {

constexpr std::chrono::microseconds kLongestSpin(100);

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

template <class Condition>
void ThreadPool::wait(std::condition_variable& signal, const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestSpin;
  while (spins_ && std::chrono::steady_clock::now() < deadline) {
    if (condition()) return;
    if (&signal == &started_) {
      std::this_thread::yield();  // No loop waits for an idle worker, so any other thread may have its core.
    } else {
      relax();
    }
  }
  std::unique_lock lock(mutex_);
  signal.wait(lock, condition);
}

ThreadPool::ThreadPool(int threads) : spins_(threads > 1 && threads <= usable_cores()) {
  try {
    for (int worker = 1; worker < threads; ++worker) threads_.emplace_back([this, worker] { serve(worker); });
  } catch (const std::system_error& error) {
    shut_down();
    throw RuntimeFailure("cannot start " + std::to_string(threads) + " threads (" + error.what() +
                         "); lower ⟨threads⟩");
  }
}

ThreadPool::~ThreadPool() { shut_down(); }

void ThreadPool::shut_down() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  started_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::parallel_for(Index count, const Body& body) {
  const auto workers = static_cast<int>(std::min<Index>(size(), count));
  if (workers <= 1) {
    for (Index task = 0; task < count; ++task) body(task, 0);
    return;
  }
  body_ = &body;
  count_ = count;
  next_ = 0;
  workers_ = workers;
  {
    const std::lock_guard lock(mutex_);
    ++generation_;
  }
  started_.notify_all();
  take_tasks(0);
  ++generation_;
  wait(finished_, [&] { return busy_ == 0; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::serve(int worker) {
  for (Index seen = 0;;) {
    wait(started_, [&] { return closing_ || generation_ > seen; });
    if (closing_) return;
    const Index generation = generation_;
    seen = round_up(generation, 2);
    if (generation == seen || worker >= workers_) continue;
    // The caller closes the loop and then looks at busy_, and this goes the other way round, so one sees the other.
    ++busy_;
    if (generation_ == generation) take_tasks(worker);
    if (--busy_ == 0) {
      const std::lock_guard lock(mutex_);
      finished_.notify_one();
    }
  }
}

void ThreadPool::take_tasks(int worker) {
  for (Index task = next_++; task < count_; task = next_++) {
    try {
      (*body_)(task, worker);
    } catch (...) {
      // Tasks are handed out in order, so every lower one has begun, and the lowest failure does not depend on timing.
      next_ = count_;
      const std::lock_guard lock(mutex_);
      if (!error_ || task < failed_task_) {
        error_ = std::current_exception();
        failed_task_ = task;
      }
    }
  }
}

}  // namespace haarflow
