#pragma once

#include <memory>

#include "host/io/array_reader.hpp"
#include "host/io/byte_stream.hpp"

namespace haarflow {

/// Reads a table of finite numbers, as people save it. docs/inputs.md has the rules.
std::unique_ptr<ArrayReader> make_text_reader(std::unique_ptr<ByteStream> stream, const ReadOptions& options);

}  // namespace haarflow
