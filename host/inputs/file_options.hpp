#pragma once

#include <string>

#include "haarflow/inputs.hpp"
#include "host/io/array_reader.hpp"
#include "host/io/record_fields.hpp"

namespace haarflow {

/// Checks all the options, and returns those that concern the reader.
ReadOptions check_file_options(const FileOptions& options);

/// For run.json. `option` is the one that names the file.
RecordFields record_of(const char* option, const std::string& path, const FileOptions& options);

}  // namespace haarflow
