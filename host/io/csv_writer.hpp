#pragma once

#include <string>
#include <string_view>

#include "host/io/atomic_file.hpp"

namespace haarflow {

/// Appends rows to a file. Numbers round-trip exactly, NaN is an empty cell, and text stays text in a spreadsheet.
class CsvWriter {
 public:
  CsvWriter(AtomicFile& file, std::string_view header);

  template <class... Cells>
  void row(const Cells&... cells) {
    ((add(cells), text_ += ','), ...);
    text_.back() = '\n';
    if (text_.size() >= kBufferBytes) flush();
  }

  /// Must follow the last row.
  void flush();

 private:
  static constexpr std::size_t kBufferBytes = 1 << 18;

  void add(Index value);
  void add(double value);
  void add(std::string_view text);

  AtomicFile& file_;
  std::string text_;
};

}  // namespace haarflow
