#pragma once

#include <array>
#include <memory>
#include <set>
#include <string>

#include "haarflow/device.hpp"
#include "kernels/api/backend.hpp"
#include "kernels/api/thread_pool.hpp"

namespace haarflow {

struct Device::Parts {
  explicit Parts(int threads) : pool(threads) {}

  ThreadPool pool;
  std::unique_ptr<Backend> backend;
  std::string fallback_reason;
  std::set<std::array<Index, 5>> checked_kernels;  ///< See check_kernels().
};

}  // namespace haarflow
