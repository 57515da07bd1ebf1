#pragma once

#include <string>
#include <string_view>

#include "host/io/atomic_file.hpp"

namespace haarflow {

/// Appends rows to a file. Numbers round-trip exactly, NaN is an empty cell, and text stays text in a spreadsheet.
class CsvWriter {
 public:
  CsvWriter(AtomicFile& file, std::string_view header);
  /// Without a header.
  explicit CsvWriter(AtomicFile& file) : file_(file) {}

  template <class... Cells>
  void row(const Cells&... cells) {
    start_row(cells...).end_row();
  }

  /// The first cells of a row that row_of() ends.
  template <class... Cells>
  CsvWriter& start_row(const Cells&... cells) {
    ((add(cells), text_ += ','), ...);
    return *this;
  }

  /// `cells` is not empty.
  template <class Range>
  void row_of(const Range& cells) {
    for (const auto& cell : cells) add(cell), text_ += ',';
    end_row();
  }

  /// Writes the next finite number with an exponent of four digits, such as 1.5e+0002. Any program reads it as usual,
  /// and is_marked() knows by it a file that has no header of ours.
  void mark() { marks_next_ = true; }
  static bool is_marked(std::string_view start);

  /// Must follow the last row.
  void flush();

 private:
  static constexpr std::size_t kBufferBytes = 1 << 18;

  void end_row();
  void add(Index value);
  void add(double value);
  void add(std::string_view text);

  AtomicFile& file_;
  std::string text_;
  bool marks_next_ = false;
};

}  // namespace haarflow
