#pragma once

#include <memory>

#include "host/io/array_reader.hpp"
#include "host/io/binary_header.hpp"

namespace haarflow {

class StoredArrayReader : public ArrayReader {
 public:
  /// As read(), but gives the values' bytes as they are stored, and returns the count of bytes.
  virtual Index read_stored(std::span<char> bytes) = 0;
};

/// Throws InvalidArgument if an option is set that only text has.
void refuse_text_options(ByteStream& stream, const ReadOptions& options);

/// Reads the values behind a .npy or IDX header. It refuses at once a shape that is empty, that overflows, or that
/// does not match the size of the file, where that is known.
std::unique_ptr<StoredArrayReader> make_binary_reader(std::unique_ptr<ByteStream> stream, const BinaryHeader& header);

}  // namespace haarflow
