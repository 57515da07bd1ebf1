// The headers of .npy and IDX files. Reading one leaves the stream at the first value.
#pragma once

#include <string_view>
#include <vector>

#include "host/io/byte_stream.hpp"
#include "host/io/number_type.hpp"

namespace haarflow {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// What the file claims; the sizes are not negative, and otherwise unchecked.
struct BinaryHeader {
  std::vector<Index> shape = {};
  NumberType type = {};  ///< Of each part, if complex.
  bool is_complex = false;
  bool fortran_order = false;
};

BinaryHeader read_npy_header(ByteStream& stream);

/// Whether a file's first bytes are the magic number of IDX.
bool is_idx(std::string_view start);
BinaryHeader read_idx_header(ByteStream& stream);

}  // namespace haarflow
