#pragma once

#include "host/io/byte_stream.hpp"

namespace haarflow {

enum class FileFormat { kText, kNpy, kIdx };

/// Tells the format from the first bytes, and takes none. Any other format is named and refused.
FileFormat detect_format(ByteStream& stream);

}  // namespace haarflow
