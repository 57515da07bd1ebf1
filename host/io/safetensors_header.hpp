// The JSON header of a safetensors file.
#pragma once

#include <string>
#include <string_view>

#include "host/io/safetensors.hpp"
#include "host/io/stored_file.hpp"

namespace haarflow {

struct SafetensorsHeader {
  TensorMetadata metadata;
  std::map<std::string, TensorEntry> entries;
  Index data_bytes = 0;  ///< The entries cover these exactly.
};

/// Padded with spaces to a multiple of 8 bytes.
std::string format_header(const SafetensorsHeader& header);

/// `file` is only for refusing.
SafetensorsHeader parse_header(std::string_view text, const StoredFile& file);

}  // namespace haarflow
