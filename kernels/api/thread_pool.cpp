#include "kernels/api/thread_pool.hpp"

#include <algorithm>
#include <string>
#include <system_error>
#include <utility>

#include "haarflow/error.hpp"

namespace haarflow {

ThreadPool::ThreadPool(int threads) {
  try {
    for (int worker = 1; worker < threads; ++worker) threads_.emplace_back([this, worker] { serve(worker); });
  } catch (const std::system_error& error) {
    shut_down();
    throw RuntimeFailure("cannot start " + std::to_string(threads) + " threads (" + error.what() +
                         "); lower --threads");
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
  std::unique_lock lock(mutex_);
  body_ = &body;
  count_ = count;
  next_ = 0;
  workers_ = workers;
  busy_ = workers - 1;
  ++generation_;
  lock.unlock();
  started_.notify_all();
  take_tasks(0);
  lock.lock();
  finished_.wait(lock, [&] { return busy_ == 0; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::serve(int worker) {
  Index seen = 0;
  std::unique_lock lock(mutex_);
  while (true) {
    started_.wait(lock, [&] { return closing_ || (generation_ != seen && worker < workers_); });
    if (closing_) return;
    seen = generation_;
    lock.unlock();
    take_tasks(worker);
    lock.lock();
    if (--busy_ == 0) finished_.notify_one();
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
