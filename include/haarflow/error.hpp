#pragma once

#include <stdexcept>

#include "haarflow/export.hpp"
#include "haarflow/text.hpp"

namespace haarflow {

/// The base of what haarflow throws. The message names the file or item, the cause and the way out.
class HAARFLOW_API Error : public std::runtime_error {
 public:
  /// what() spells the options in `marked` as flags.
  explicit Error(const std::string& marked) : std::runtime_error(spell(marked)), marked_(marked) {}

  /// The message with its options' marks, for spell().
  const char* marked() const noexcept { return marked_.what(); }
  /// The first option that it names, such as "layers"; or empty.
  std::string option() const {
    const std::string_view text = marked();
    const std::string_view rest = text.substr(std::min(text.find(kOptionStart), text.size()));
    return rest.empty() ? "" : std::string(rest.substr(0, rest.find(kOptionEnd)).substr(kOptionStart.size()));
  }

 private:
  std::runtime_error marked_;  ///< Unlike a string, it is copied without throwing.
};

/// A bad option or bad input, or a job past a limit. The command exits with status 2.
class HAARFLOW_API InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// The device, the disk or the memory failed while running. The command exits with status 1.
class HAARFLOW_API RuntimeFailure : public Error {
 public:
  using Error::Error;
};

/// `Monitor::progress` asked to stop.
class HAARFLOW_API Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

}  // namespace haarflow
