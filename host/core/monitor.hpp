#pragma once

#include <string>

#include "haarflow/error.hpp"
#include "haarflow/monitor.hpp"

namespace haarflow {

/// Throws Cancelled if the monitor asks to stop.
inline void report(const Monitor& monitor, const Progress& progress) {
  if (monitor.progress && !monitor.progress(progress)) throw Cancelled();
}

inline void warn(const Monitor& monitor, const std::string& message) {
  if (monitor.warning) monitor.warning(message);
}

inline void note(const Monitor& monitor, const std::string& message) {
  if (monitor.note) monitor.note(message);
}

}  // namespace haarflow
