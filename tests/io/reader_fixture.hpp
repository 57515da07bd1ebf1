#pragma once

#include "host/formats/reader.hpp"
#include "tests/inputs/fixture.hpp"

namespace haarflow::test {

using Values = std::vector<double>;

struct Array {
  ArrayLayout layout;
  Values values;
  double rounding = 0;
  SourceFile source;
};

class WithReader : public WithFiles {
 protected:
  /// Reads in pieces of `piece` doubles, which need not be whole rows.
  Array read_path(const std::filesystem::path& path, Index piece = 10) {
    const std::unique_ptr<ArrayReader> reader = open_array(path, monitor, options);
    Values values;
    Values buffer(piece);
    while (const Index count = reader->read(buffer))
      values.insert(values.end(), buffer.begin(), buffer.begin() + count);
    return {reader->layout(), values, reader->rounding(), reader->finish()};
  }

  Array read(std::string_view bytes) { return read_path(file(bytes)); }

  ::testing::AssertionResult refused(std::string_view bytes, Phrases phrases) {
    const auto call = [&] { read(bytes); };
    ::testing::AssertionResult result = refuses(call, phrases);
    if (result) result = refuses(call, {"sample.dat: "});
    return result << " for " << ::testing::PrintToString(bytes.substr(0, 100));
  }

  ReadOptions options;
};

}  // namespace haarflow::test
