#pragma once

#include "host/io/byte_stream.hpp"

namespace haarflow {

enum class FileFormat { kText, kNpy, kIdx };

/// Tells the format from the first bytes, and takes none. Any other format is named and refused.
FileFormat detect_format(ByteStream& stream);

/// What a file with these first bytes is, such as "a PDF document", among the formats that are refused; or empty.
std::string_view name_foreign_format(std::string_view start);

}  // namespace haarflow
