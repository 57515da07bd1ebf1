// Messages between ranks, which all run one version on one byte order. They are read in the order of writing.
#pragma once

#include "haarflow/cluster.hpp"
#include "host/core/common.hpp"

namespace haarflow {

template <class T>
concept PlainBytes = std::is_trivially_copyable_v<T> && !std::is_same_v<T, std::string_view> && !std::is_pointer_v<T> &&
                     !std::is_array_v<T>;

/// Appends plain values, texts, and vectors of plain values.
template <class... Values>
void pack(std::string& message, const Values&... values) {
  const auto put = [&](const void* data, std::size_t bytes) { message.append(static_cast<const char*>(data), bytes); };
  const auto one = [&]<class T>(const T& value) {
    if constexpr (PlainBytes<T>) {
      put(&value, sizeof value);
    } else {
      const std::size_t size = value.size();
      put(&size, sizeof size);
      if (size > 0) put(value.data(), size * sizeof(*value.data()));
    }
  };
  (one(values), ...);
}

template <class... Values>
std::string packed(const Values&... values) {
  std::string message;
  pack(message, values...);
  return message;
}

/// The next message of a rank.
class Unpacker {
 public:
  Unpacker(Ranks& ranks, int from) : message_(ranks.receive(from)) {}

  bool at_end() const { return at_ == message_.size(); }

  /// A std::string_view lives as long as this.
  template <class T>
  T take() {
    if constexpr (PlainBytes<T>) {
      T value;
      std::copy_n(next(1, sizeof value), sizeof value, reinterpret_cast<char*>(&value));
      return value;
    } else {
      const auto size = take<std::size_t>();
      const char* data = next(size, sizeof(typename T::value_type));
      if constexpr (std::is_same_v<typename T::value_type, char>) {
        return T(data, size);
      } else {
        T values(size);
        if (size > 0) std::memcpy(values.data(), data, size * sizeof(values[0]));
        return values;
      }
    }
  }

 private:
  const char* next(std::size_t count, std::size_t bytes_each) {
    if (count > (message_.size() - at_) / bytes_each) {
      fail_with("a message from another rank is cut short; run the same haarflow on every rank");
    }
    at_ += count * bytes_each;
    return message_.data() + at_ - count * bytes_each;
  }

  std::string message_;
  std::size_t at_ = 0;
};

/// Sizes the ranks' shares of each round by their measured rates. Rates drift on a shared machine, so the shares are
/// generous, and all ranks stop at one deadline and hand the rest back.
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

  /// Out of `left` trajectories, for `seconds` of work, or for one chunk if that takes longer. Rounds start short,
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

  /// The seconds into a round at which its ranks stop: before any is expected to run out, unless one needs longer for
  /// a chunk. There is none while a rate is unknown, for a round that is over soon anyway, or for one of a few chunks
  /// that cannot be cut.
  double deadline(const std::vector<Index>& shares) const {
    double shortest = kNoDeadline;
    double slowest_chunk = 0;
    for (std::size_t at = 0; at < shares.size(); ++at) {
      const Rank& rank = ranks_[at];
      if (shares[at] == 0) continue;
      if (rank.seconds == 0 || (rank.chunk < kSmallChunk && shares[at] < kGrains * rank.chunk)) return kNoDeadline;
      shortest = std::min(shortest, static_cast<double>(shares[at]) / rank.rate());
      slowest_chunk = std::max(slowest_chunk, static_cast<double>(std::min(rank.chunk, shares[at])) / rank.rate());
    }
    return shortest < kShortRound ? kNoDeadline : std::max(kDeadlineShare * shortest, slowest_chunk);
  }

  /// What a rank runs next of its `share`, having finished `done` of it in `seconds`: half of what fits before the
  /// deadline, in whole chunks, and at last the rest. So a card's pipeline drains only a few times in a round.
  static Index next_piece(Index share, Index chunk, Index done, double seconds, double deadline) {
    if (deadline == kNoDeadline) return share - done;
    const auto left = static_cast<double>(share - done);
    const double fit = done == 0 ? left : (deadline - seconds) * static_cast<double>(done) / std::max(seconds, 1e-6);
    if (done == 0 || fit >= 1.5 * static_cast<double>(chunk)) {
      return std::min(share - done, std::max<Index>(static_cast<Index>(std::min(fit / 2, left)) / chunk, 1) * chunk);
    }
    const Index grain = chunk < kSmallChunk ? chunk : chunk / kGrains;
    return std::clamp<Index>(std::llround(fit / static_cast<double>(grain)) * grain, 0, share - done);
  }

  static constexpr double kNoDeadline = std::numeric_limits<double>::infinity();
  /// Of the time that the shares are expected to take.
  static constexpr double kDeadlineShare = 0.75;

 private:
  static constexpr double kShortRound = 0.1;
  static constexpr double kMemory = 0.5;
  static constexpr double kGrowth = 4;
  static constexpr double kLastRound = 1.1;
  static constexpr Index kSmallChunk = 256;
  static constexpr Index kGrains = 8;  ///< The parts into which a larger chunk may be cut.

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
