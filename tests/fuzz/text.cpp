// The first byte chooses the options, and the rest is the file.
#include "tests/fuzz/read_bytes.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const auto bit = [&](int place) { return (data[0] >> place & 1) != 0; };
  haarflow::ReadOptions options;
  if (bit(0)) options.header = bit(1);
  if (bit(2)) options.decimal = bit(3) ? ',' : '.';
  if (bit(4)) options.delimiter = bit(3) ? ' ' : ',';
  if (bit(5)) options.columns = {"2", "a"};
  if (bit(6)) options.drop = {"1"};
  if (bit(7)) options.response = bit(1) ? "a" : "2";
  if (bit(7) && !bit(3)) options.categories = {options.response};
  if (bit(7)) options.level = [](haarflow::Index, std::string_view label) { return static_cast<double>(label.size()); };
  haarflow::test::read_bytes({reinterpret_cast<const char*>(data) + 1, size - 1}, options);
  return 0;
}
