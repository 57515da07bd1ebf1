#pragma once

#include "haarflow/device.hpp"
#include "host/core/common.hpp"
#include "kernels/api/buffer.hpp"
#include "kernels/api/thread_pool.hpp"

namespace haarflow {

struct Device::Parts {
  explicit Parts(int threads) : pool(threads) {}

  ThreadPool pool;
  std::unique_ptr<Backend> backend;
  std::optional<Scratch> staging;    ///< For chunks on their way from and to the host.
  std::optional<Index> batch_bytes;  ///< In place of the back end's.
  std::string fallback_reason;
  std::vector<std::string> warnings;
  std::set<std::string> checked_kernels;  ///< See check_first_use().

  std::optional<DeviceOptions> undecided;  ///< Those of an "auto" that took a card, until work in double comes.
  double card_flops = 0;                   ///< That card's, in double precision.
  std::optional<Device> for_doubles;       ///< If the card is too slow for such work.
  std::vector<Device> other_cards;         ///< Under "cuda:all": those that share a sweep with `backend`.
};

/// The flop a second of Backend::multiply_add(): the best of some tries that each take about `seconds`.
double peak_rate(Backend& backend, double seconds);

}  // namespace haarflow
