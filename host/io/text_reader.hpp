#pragma once

#include <memory>

#include "host/io/array_reader.hpp"
#include "host/io/byte_stream.hpp"

namespace haarflow {

/// Reads a table of finite numbers, parted by commas, semicolons, tabs or spaces, with or without a header.
std::unique_ptr<ArrayReader> make_text_reader(std::unique_ptr<ByteStream> stream, const ReadOptions& options);

}  // namespace haarflow
