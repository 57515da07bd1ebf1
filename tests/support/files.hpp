// Files for tests to read. The writers share no code with the library's readers or writers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace haarflow::test {

/// A new, empty folder that is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  /// Writes or replaces a file in the folder, and returns its path.
  std::filesystem::path write(std::string_view name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);

/// The bytes of `values` on this little-endian machine, or with each value's bytes reversed.
template <class T>
std::string bytes_of(const std::vector<T>& values, bool big_endian = false) {
  std::string bytes(values.size() * sizeof(T), '\0');
  for (std::size_t i = 0; i < values.size(); ++i) {
    char* const value = &bytes[i * sizeof(T)];
    std::memcpy(value, &values[i], sizeof(T));
    if (big_endian) std::reverse(value, value + sizeof(T));
  }
  return bytes;
}

struct NpyStyle {
  std::string descr = "<f8";
  bool fortran_order = false;
  int version = 1;
  std::size_t alignment = 64;  ///< The header is padded to a multiple of this.
};

/// A .npy file with any text as its header's dict.
std::string npy_with_dict(std::string_view dict, std::string_view payload, const NpyStyle& style = {});
/// A .npy file. The payload is not checked against the shape or the style.
std::string npy(const std::vector<std::int64_t>& shape, std::string_view payload, const NpyStyle& style = {});
/// An IDX file with a big-endian payload; type 0x08 is unsigned bytes.
std::string idx(const std::vector<std::int64_t>& shape, std::string_view payload, int type = 0x08);
/// One gzip member.
std::string gzip(std::string_view bytes);
/// Rows of `columns` values with `digits` significant digits; 17 keep a double exactly.
std::string text_table(const std::vector<double>& values, std::int64_t columns, char delimiter = ',', int digits = 17);

}  // namespace haarflow::test
