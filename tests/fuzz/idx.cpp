// The input follows the two zeros that every IDX file starts with.
#include <string>

#include "tests/fuzz/read_bytes.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  haarflow::test::read_bytes(std::string(2, '\0').append(reinterpret_cast<const char*>(data), size));
  return 0;
}
