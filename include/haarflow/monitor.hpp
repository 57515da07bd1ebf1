#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace haarflow {

/// How far a long call has come.
struct Progress {
  std::string_view unit;   ///< What is counted: "steps", "rotations", "rows". A new unit starts a new stage.
  std::int64_t done = 0;   ///< Includes work that turned out not to be needed, so it ends at `total`.
  std::int64_t total = 0;  ///< 0 if unknown.
};

/// The library never prints: it reports here, on the calling thread. Either function may be empty.
struct Monitor {
  std::function<bool(const Progress&)> progress;  ///< Return false to make the call throw Cancelled.
  std::function<void(const std::string&)> warning;
};

}  // namespace haarflow
