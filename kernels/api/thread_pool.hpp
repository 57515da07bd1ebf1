#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// The threads of a Device. The calling thread is worker 0, so a pool of one starts no thread.
class ThreadPool {
 public:
  using Body = std::function<void(Index task, int worker)>;

  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return static_cast<int>(threads_.size()) + 1; }

  /// Runs tasks 0 to count - 1 in any order, on workers below min(size(), count), and waits for them.
  /// Rethrows the error of the lowest task that failed. It must not be called from inside a task.
  void parallel_for(Index count, const Body& body);

 private:
  void serve(int worker);
  void take_tasks(int worker);
  void shut_down();

  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable finished_;
  const Body* body_ = nullptr;
  Index count_ = 0;
  std::atomic<Index> next_ = 0;
  Index generation_ = 0;
  int workers_ = 0;
  int busy_ = 0;
  bool closing_ = false;
  std::exception_ptr error_;
  Index failed_task_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace haarflow
