#pragma once

#include <memory>

#include "host/io/array_reader.hpp"
#include "host/io/binary_header.hpp"

namespace haarflow {

/// Reads the values behind a .npy or IDX header. It refuses at once a shape that is empty, that overflows, or that
/// does not match the size of the file, where that is known.
std::unique_ptr<ArrayReader> make_binary_reader(std::unique_ptr<ByteStream> stream, const BinaryHeader& header);

}  // namespace haarflow
