#pragma once

#include "host/formats/table.hpp"
#include "tests/inputs/fixture.hpp"

namespace haarflow::test {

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
    const Source source = path;
    const std::unique_ptr<ArrayReader> reader =
        options.samples ? open_table(source, monitor, options) : open_array(source, monitor, options);
    auto* table = dynamic_cast<TableReader*>(reader.get());
    Values values;
    Values buffer(piece);
    do {
      values.clear();
      while (const Index count = reader->read(buffer))
        values.insert(values.end(), buffer.begin(), buffer.begin() + count);
    } while (table != nullptr && table->restart());
    ArrayLayout layout = reader->layout();
    if (table != nullptr) keep(table->features(), layout, values);
    return {layout, values, reader->rounding(), reader->finish()};
  }

  Array read(std::string_view bytes) { return read_path(file(bytes)); }

  ::testing::AssertionResult refused(std::string_view bytes, Phrases phrases) {
    const auto call = [&] { read(bytes); };
    ::testing::AssertionResult result = refuses(call, phrases);
    if (result) result = refuses(call, {"sample.dat: "});
    return result << " for " << ::testing::PrintToString(bytes.substr(0, 100));
  }

  ReadOptions options;

 private:
  static void keep(const std::vector<Index>& slots, ArrayLayout& layout, Values& values) {
    const auto only_slots = [&](auto& items) {
      Index at = 0;
      std::erase_if(items, [&](auto) { return !std::ranges::binary_search(slots, at++ % layout.shape[1]); });
    };
    only_slots(values);
    only_slots(layout.columns);
    layout.shape[1] = std::ssize(slots);
  }
};

}  // namespace haarflow::test
