#pragma once

#include <span>
#include <vector>

#include "host/io/text_sample.hpp"

namespace haarflow {

/// What most rows of a sample look like: the measure by which a line is a title, a header or data.
class TextShape {
 public:
  /// `rows` is not empty.
  explicit TextShape(std::span<const SampleRow> rows);

  /// The fields of a row, less those that only trailing delimiters make.
  Index width() const { return width_; }
  /// A line that has this width.
  Index width_line() const { return width_line_; }
  /// Whether the row is as wide as the others.
  bool fits(const SampleRow& row) const { return row.size() >= width_ && filled_width(row.fields) <= fields_; }
  /// The row's cells of one kind, among the columns that mostly hold numbers. Empty cells do not count.
  Index count_in_numbers(const SampleRow& row, CellKind kind) const;

 private:
  Index fields_ = 0;
  Index width_ = 0;
  Index width_line_ = 0;
  std::vector<Index> votes_;  ///< (fields_): a column's numbers less its text.
};

}  // namespace haarflow
