// Arrays in .npy and IDX files, and in memory.
#pragma once

#include "host/formats/reader.hpp"

namespace haarflow {

struct NumberType {
  enum class Kind { kBool, kSigned, kUnsigned, kFloat };

  Kind kind = Kind::kFloat;
  int bytes = 8;
  bool big_endian = false;

  /// Whether decode() takes it. A float wider than 8 bytes must be this machine's long double.
  bool is_supported() const;
  /// The relative spacing of its numbers, once they are doubles; 0 for integers.
  double rounding() const;
  /// Converts `values.size()` numbers that lie one after another at `stored`.
  void decode(const char* stored, std::span<double> values) const;
};

// The headers of .npy and IDX files. Reading one leaves the stream at the first value.

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// What the file claims; the sizes are not negative, and otherwise unchecked.
struct BinaryHeader {
  std::vector<Index> shape = {};
  NumberType type = {};  ///< Of each part, if complex.
  bool is_complex = false;
  bool fortran_order = false;
};

/// Sets the type from one of NumPy's codes, such as "<f8". False if it is none that is read.
bool parse_type(std::string_view code, BinaryHeader& header);

BinaryHeader read_npy_header(ByteStream& stream);

/// Whether a file's first bytes are the magic number of IDX.
bool is_idx(std::string_view start);
BinaryHeader read_idx_header(ByteStream& stream);

class StoredArrayReader : public ArrayReader {
 public:
  /// As read(), but gives the values' bytes as they are stored, and returns the count of bytes.
  virtual Index read_stored(std::span<char> bytes) = 0;
};

/// Reads a .npy or IDX file. It refuses at once the options of text, and a shape that is empty, that overflows, or that
/// does not match the size of the file, where that is known.
std::unique_ptr<StoredArrayReader> make_binary_reader(std::unique_ptr<ByteStream> stream, FileFormat format,
                                                      const ReadOptions& options);

/// The same for the view of `source`, which must outlive it.
std::unique_ptr<StoredArrayReader> make_memory_reader(const Source& source, const ReadOptions& options,
                                                      const Monitor& monitor);

}  // namespace haarflow
