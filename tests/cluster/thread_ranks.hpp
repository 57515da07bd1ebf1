#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "haarflow/cluster.hpp"

namespace haarflow::test {

/// Ranks that are threads. A send waits until it is received, the strictest that Ranks allows.
class ThreadRanks final : public Ranks {
 public:
  static void run(int size, const std::function<void(Ranks&)>& body) {
    Post post;
    std::vector<std::jthread> threads;
    threads.reserve(size);
    for (int rank = 0; rank < size; ++rank) {
      threads.emplace_back([&, rank] {
        ThreadRanks ranks(post, rank, size);
        body(ranks);
      });
    }
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void send(int to, std::string_view message) override {
    std::unique_lock lock(post_.mutex);
    post_.boxes[{rank_, to}] = message;
    post_.changed.notify_all();
    post_.changed.wait(lock, [&] { return !post_.boxes.contains({rank_, to}); });
  }

  std::string receive(int from) override {
    std::unique_lock lock(post_.mutex);
    post_.changed.wait(lock, [&] { return post_.boxes.contains({from, rank_}); });
    post_.changed.notify_all();
    return std::move(post_.boxes.extract({from, rank_}).mapped());
  }

  bool has_message(int from) override {
    const std::scoped_lock lock(post_.mutex);
    return post_.boxes.contains({from, rank_});
  }

 private:
  struct Post {
    std::mutex mutex;
    std::condition_variable changed;
    std::map<std::pair<int, int>, std::string> boxes;
  };

  ThreadRanks(Post& post, int rank, int size) : post_(post), rank_(rank), size_(size) {}

  Post& post_;
  int rank_;
  int size_;
};

}  // namespace haarflow::test
