#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "haarflow/text.hpp"

namespace haarflow {

/// How far a long call has come.
struct Progress {
  std::string_view unit;  ///< What is counted: "steps", "rotations", "rows". A new unit starts a new stage.
  std::int64_t done = 0;
  std::int64_t total = 0;           ///< An estimate, which may change as the call goes on; 0 if unknown.
  std::int64_t resumed = 0;         ///< The part of `done` that an earlier call did.
  std::optional<double> loss = {};  ///< While a flow is trained.
};

/// The library never prints: it reports here, on the calling thread. Any function may be empty.
struct Monitor {
  std::function<bool(const Progress&)> progress;  ///< Return false to make the call throw Cancelled.
  std::function<void(const std::string&)> warning;
  std::function<void(const std::string&)> note = {};  ///< What a person who waits would like to know.
  Spelling spelling = as_flag;                        ///< Of the options in both.
};

}  // namespace haarflow
