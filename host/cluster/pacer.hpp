#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// Sizes the ranks' shares of each round by their measured rates, so that they all end it together.
class Pacer {
 public:
  /// `chunks` has each rank's trajectories in flight.
  explicit Pacer(const std::vector<Index>& chunks) {
    for (const Index chunk : chunks) ranks_.push_back({chunk});
  }

  void measure(int rank, Index trajectories, double seconds) {
    if (trajectories == 0) return;
    Rank& own = ranks_[rank];
    own.trajectories = kMemory * own.trajectories + static_cast<double>(trajectories);
    own.seconds = kMemory * own.seconds + std::max(seconds, 1e-6);
    longest_ = std::max(longest_, seconds);
  }

  /// Out of `left` trajectories, for a round of `seconds`, or of one chunk if that takes longer. Rounds start short,
  /// while the rates are uncertain. No share is above `most`, unless one chunk is.
  std::vector<Index> shares(Index left, double seconds, Index most) const {
    seconds = std::min(seconds, kGrowth * longest_);
    for (const Rank& rank : ranks_) {
      if (rank.seconds > 0) seconds = std::min(seconds, static_cast<double>(most) / rank.rate());
    }
    for (const Rank& rank : ranks_) {
      if (rank.seconds > 0) seconds = std::max(seconds, static_cast<double>(rank.chunk) / rank.rate());
    }
    std::vector<double> wanted;
    double all = 0;
    for (const Rank& rank : ranks_) {
      const auto chunk = static_cast<double>(rank.chunk);
      double count = rank.seconds > 0 ? std::min(rank.rate() * seconds, static_cast<double>(most)) : chunk;
      // A small chunk has one trajectory or so for each thread, so a part of it takes as long as the whole.
      if (rank.chunk < kSmallChunk) count = chunk * std::round(count / chunk);
      all += wanted.emplace_back(std::max(count, chunk));
    }
    // The last round takes all that is left, rather than leave a little for one more.
    const double scale = static_cast<double>(left) < kLastRound * all ? static_cast<double>(left) / all : 1;
    std::vector<Index> shares;
    double sum = 0;
    Index given = 0;
    for (const double count : wanted) {
      sum += count * scale;
      given += shares.emplace_back(std::clamp<Index>(std::llround(sum) - given, 0, left - given));
    }
    return shares;
  }

 private:
  static constexpr double kMemory = 0.5;
  static constexpr double kGrowth = 4;
  static constexpr double kLastRound = 1.1;
  static constexpr Index kSmallChunk = 256;

  struct Rank {
    double rate() const { return trajectories / seconds; }

    Index chunk = 0;
    double trajectories = 0;
    double seconds = 0;
  };

  std::vector<Rank> ranks_;
  double longest_ = 0;
};

}  // namespace haarflow
