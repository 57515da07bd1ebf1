// A sweep on several cards of one process. They work in rounds: each takes its share on a thread of its own, into a
// tally of its own, and those are merged.
#include <atomic>
#include <future>
#include <mutex>

#include "host/whitening/driver.hpp"

namespace haarflow {
namespace {

class CardsDriver final : public Driver {
 public:
  CardsDriver(Device::Parts& device, const SweepPlan& plan, const SweepWriters& writers, const Monitor& monitor) {
    const auto in_turn = [this](const ArrayWriter& writer) {
      return [this, &writer](Index offset, std::string_view bytes) {
        const std::scoped_lock lock(writing_);
        writer.write_bytes(offset, bytes);
      };
    };
    if (writers.trajectories) writers_.trajectories.emplace(in_turn(*writers.trajectories));
    if (writers.covariances) writers_.covariances.emplace(in_turn(*writers.covariances));
    const auto add = [&](Device::Parts& card) {
      cards_.push_back({card.pool, make_lone_driver(card, plan, writers_, monitor)});
    };
    add(device);
    for (const Device& other : device.other_cards) add(other.parts());
  }

  Index chunk() const override {
    return std::accumulate(cards_.begin(), cards_.end(), Index{0},
                           [](Index sum, const Member& card) { return sum + card.driver->chunk(); });
  }

  void run(Range trajectories, Tally& tally, const std::function<void()>& after_window) override {
    constexpr double kShortRound = 0.5;  // Merging takes milliseconds.
    while (trajectories.size() > 0) {
      const Stopwatch stopwatch;
      const Index count = std::min(chunks_ * chunk(), trajectories.size());
      for (const Tally& part : run_round({trajectories.first, trajectories.first + count}, tally.plan(), after_window))
        tally.merge(part);
      if (count < trajectories.size() && stopwatch.seconds() < kShortRound) chunks_ *= 2;
      trajectories.first += count;
      after_window();
    }
  }

 private:
  struct Member {
    ThreadPool& pool;
    std::unique_ptr<Driver> driver;
    double share = 1;  ///< Its rate in the last round, so that unlike cards come to end together.
  };

  std::vector<Tally> run_round(Range round, const TallyPlan& plan, const std::function<void()>& meanwhile) {
    std::atomic<bool> is_given_up = false;
    std::vector<Tally> parts;
    std::vector<double> rates(cards_.size());
    double shares = 0;
    for (const Member& card : cards_) parts.emplace_back(card.pool, plan), shares += card.share;
    std::vector<std::future<void>> running;  // Each waits for its thread as it goes.
    try {
      for (std::size_t n = 0; n < cards_.size(); ++n) {
        const Index size = n + 1 == cards_.size()
                               ? round.size()
                               : std::llround(std::ceil(static_cast<double>(round.size()) * cards_[n].share / shares));
        const Range own = {round.first, round.first + std::min(size, round.size())};
        round.first = own.end;
        shares -= cards_[n].share;
        running.push_back(std::async(std::launch::async, [&, n, own] {
          const Stopwatch stopwatch;
          cards_[n].driver->run(own, parts[n], [&] {
            if (is_given_up) throw Cancelled();
          });
          rates[n] = static_cast<double>(own.size()) / stopwatch.seconds();
        }));
      }
      for (std::future<void>& card : running) {
        while (card.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) meanwhile();
        card.get();
      }
    } catch (...) {
      is_given_up = true;
      throw;
    }
    for (std::size_t n = 0; n < cards_.size() && std::ranges::count(rates, 0) == 0; ++n) cards_[n].share = rates[n];
    return parts;
  }

  std::mutex writing_;
  SweepWriters writers_;
  std::vector<Member> cards_;
  Index chunks_ = 1;  ///< Of each card in a round.
};

}  // namespace

std::unique_ptr<Driver> make_driver(Device& device, const SweepPlan& plan, const SweepWriters& writers,
                                    const Monitor& monitor) {
  if (device.parts().other_cards.empty()) return make_lone_driver(device.parts(), plan, writers, monitor);
  return std::make_unique<CardsDriver>(device.parts(), plan, writers, monitor);
}

}  // namespace haarflow
