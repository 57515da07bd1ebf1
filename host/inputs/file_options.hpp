#pragma once

#include <fmt/format.h>

#include <string>

#include "haarflow/error.hpp"
#include "haarflow/inputs.hpp"
#include "host/io/record_fields.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow {

inline void check_file_options(const FileOptions& options) {
  if (!(options.noise >= 0 && is_finite(options.noise))) {
    throw InvalidArgument(fmt::format("--noise is {}, but must be finite and at least 0", options.noise));
  }
}

/// For run.json. `option` is the one that names the file.
inline RecordFields record_of(const char* option, const std::string& path, const FileOptions& options) {
  return {{option, path}, {"standardize", options.standardize}, {"noise", options.noise}};
}

}  // namespace haarflow
