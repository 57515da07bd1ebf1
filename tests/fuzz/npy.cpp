// The first line is the header's dict and the rest is the values, so that the header's length is always right. An input
// of one line follows the magic bytes as it is.
#include <string>

#include "tests/fuzz/read_bytes.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  std::string file = "\x93NUMPY";
  if (const std::size_t end = input.find('\n'); end != std::string_view::npos) {
    file += {'\1', '\0', static_cast<char>(end + 1), static_cast<char>((end + 1) >> 8)};
  }
  haarflow::test::read_bytes(file.append(input));
  return 0;
}
