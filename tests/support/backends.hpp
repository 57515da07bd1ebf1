// One test body, every back end. Each test program defines every_backend(): support/native_backends.cpp gives each
// instruction set and a real card, simt/backends.cpp the emulated card in each thread order.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "haarflow/device.hpp"
#include "haarflow/error.hpp"
#include "host/core/device.hpp"

namespace haarflow::testing {

struct BackendCase {
  std::string name;  ///< Starts with "gpu" for a real card, and only then.
  /// Throws RuntimeFailure if the back end is unusable here.
  std::function<std::unique_ptr<Backend>(ThreadPool&)> make;
  bool exact = true;      ///< Promises equal bits for any chunk size; vendor libraries promise 1e-12.
  bool emulated = false;  ///< Too slow for statistics and large sizes.
};

std::vector<BackendCase> every_backend();

/// Those that are fast enough for statistics and large sizes. A card reaches its libraries at large sizes unforced.
inline std::vector<BackendCase> fast_backends() {
  std::vector<BackendCase> cases = every_backend();
  std::erase_if(cases, [](const BackendCase& backend) { return backend.emulated || !backend.exact; });
  return cases;
}

inline void PrintTo(const BackendCase& backend, std::ostream* out) { *out << backend.name; }

/// The fixture of a suite that runs on every back end. Only a real card may be missing: that is a skip.
class OnEveryBackend : public ::testing::TestWithParam<BackendCase> {
 protected:
  static Device make_device(int threads) {
    auto parts = std::make_unique<Device::Parts>(threads);
    parts->backend = GetParam().make(parts->pool);
    return Device(std::move(parts));
  }

  void SetUp() override {
    try {
      device_.emplace(make_device(2));
    } catch (const RuntimeFailure& error) {
      if (!GetParam().name.starts_with("gpu")) throw;
      GTEST_SKIP() << error.what();
    }
  }

  // A sweep that finds a fast kernel wrong goes on with a plain one, which must not pass for the kernel under test.
  void TearDown() override {
    if (device_ && !GetParam().name.ends_with("plain") && GetParam().name != "cpu_blas") {
      EXPECT_TRUE(backend().fall_back()) << "the back end has fallen back to its plain kernels";
    }
  }

  Device& device() { return *device_; }
  Backend& backend() { return *device_->parts().backend; }
  static bool emulated() { return GetParam().emulated; }

 private:
  std::optional<Device> device_;
};

}  // namespace haarflow::testing

/// Declares the suite and instantiates it on every back end; its tests are named Backends/Suite.Test/backend.
#define HAARFLOW_BACKEND_SUITE(Suite)                                                                   \
  class Suite : public ::haarflow::testing::OnEveryBackend {}; /* NOLINT(bugprone-macro-parentheses) */ \
  INSTANTIATE_TEST_SUITE_P(Backends, Suite, ::testing::ValuesIn(::haarflow::testing::every_backend()),  \
                           ::testing::PrintToStringParamName())

/// Instantiates a fixture derived from OnEveryBackend on fast_backends().
#define HAARFLOW_AT_SCALE(Suite)                                                                       \
  GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Suite);                                                \
  INSTANTIATE_TEST_SUITE_P(Backends, Suite, ::testing::ValuesIn(::haarflow::testing::fast_backends()), \
                           ::testing::PrintToStringParamName())
