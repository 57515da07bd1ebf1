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
///
/// A step of a flow is a hundred short loops, and waking a thread takes longer than some of them. So a waiting thread
/// spins briefly before it sleeps, and a loop does not wait for a thread that comes too late to find a task.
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
  template <class Condition>
  void wait(std::condition_variable& signal, const Condition& condition);

  bool spins_;  ///< Only if each thread can have a core.
  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable finished_;
  const Body* body_ = nullptr;
  Index count_ = 0;
  std::atomic<Index> next_ = 0;
  std::atomic<int> workers_ = 0;
  std::atomic<Index> generation_ = 0;  ///< Odd while a loop may be joined.
  std::atomic<int> busy_ = 0;          ///< Workers that have joined, or are about to see that they are too late.
  std::atomic<bool> closing_ = false;
  std::exception_ptr error_;
  Index failed_task_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace haarflow
