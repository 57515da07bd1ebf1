// How tasks reach threads. It runs under ThreadSanitizer, so the tasks write plain memory.
#include <gtest/gtest.h>

#include <chrono>
#include <stdexcept>

#include "kernels/api/thread_pool.hpp"

namespace haarflow {
namespace {

// Two threads spin where there are two cores. Too many for the cores do not, and after a pause all are asleep.
TEST(ThreadPool, RunsEachTaskOnceWhetherItsThreadsSpinOrSleep) {
  for (const int threads : {2, 3, 40}) {
    ThreadPool pool(threads);
    for (int loop = 0; loop < 600; ++loop) {
      if (loop % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      const int count = loop % 23;
      std::vector<int> runs(count);
      std::vector<int> by_worker(threads);
      pool.parallel_for(count, [&](Index task, int worker) {
        EXPECT_LT(worker, count);
        for (int i = 0; i < 100 * (loop % 7); ++i) by_worker[worker] += i % 2;
        ++runs[task];
      });
      ASSERT_EQ(runs, std::vector<int>(count, 1)) << threads << " threads, loop " << loop;
    }
  }
}

TEST(ThreadPool, WakesEveryThreadForTasksThatWaitOnEachOther) {
  for (const int threads : {2, 5}) {
    ThreadPool pool(threads);
    for (int loop = 0; loop < 20; ++loop) {
      std::this_thread::sleep_for(std::chrono::microseconds(20 * loop));
      std::atomic<int> arrived = 0;
      std::vector<int> tasks_of(threads);
      pool.parallel_for(threads, [&](Index /*task*/, int worker) {
        ++tasks_of[worker];
        for (++arrived; arrived < threads;) std::this_thread::yield();
      });
      ASSERT_EQ(tasks_of, std::vector<int>(threads, 1));
    }
  }
}

TEST(ThreadPool, RethrowsTheLowestFailureAndGoesOn) {
  ThreadPool pool(3);
  const auto fail = [](Index task, int /*worker*/) {
    if (task == 7) throw std::domain_error("the lowest");
    if (task > 7) throw std::range_error("a later one");
  };
  for (int loop = 0; loop < 20; ++loop) {
    EXPECT_THROW(pool.parallel_for(30, fail), std::domain_error);
    EXPECT_NO_THROW(pool.parallel_for(7, fail));
  }
}

}  // namespace
}  // namespace haarflow
