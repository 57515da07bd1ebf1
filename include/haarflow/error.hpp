#pragma once

#include <stdexcept>

#include "haarflow/export.hpp"

namespace haarflow {

/// The base of what haarflow throws. The message names the file or item, the cause and the way out.
class HAARFLOW_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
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
