// The first lines of a text, which decide how all of it is read.
#pragma once

#include "host/formats/table.hpp"

namespace haarflow {

/// A line, split. It is valid until the line is taken.
struct SampleRow {
  const Line* line = nullptr;
  std::vector<TextField> fields = {};
  std::vector<CellKind> kinds = {};

  Index size() const { return std::ssize(fields); }
  Index count(CellKind kind) const { return std::ranges::count(kinds, kind); }
  bool has_numbers() const { return count(CellKind::kNumber) + count(CellKind::kFormatted) > 0; }
};

/// Broken quotes are let through, since a title may have them.
inline SampleRow split_row(const Line& line, char delimiter) {
  SampleRow row = {.line = &line};
  split_fields(line.text, delimiter, row.fields);
  row.kinds.reserve(row.fields.size());
  for (const TextField& field : row.fields) row.kinds.push_back(kind_of(field.text));
  return row;
}

/// What every judgement of a text needs: the user's choices, and a way to object.
struct TextContext {
  ByteStream& stream;
  const ReadOptions& options;

  template <class... Values>
  [[noreturn]] void refuse(fmt::format_string<Values...> text, Values&&... values) const {
    stream.file().refuse(text, std::forward<Values>(values)...);
  }

  template <class... Values>
  void note(fmt::format_string<Values...> text, Values&&... values) const {
    warn(stream.monitor(), "{}: {}", stream.file().name(), fmt::format(text, std::forward<Values>(values)...));
  }
};

/// Refuses a text for which two are equally likely.
char find_delimiter(std::span<const Line* const> lines, const TextContext& context);

/// For rows of data that commas split, with no header to count the columns. Objects to whole numbers that pair up like
/// the two sides of decimal commas, as in 1,05,-0,25.
void check_commas_part_fields(std::span<const SampleRow> rows, const TextContext& context);

/// What most rows of a sample look like: the measure by which a line is a title, a header, a comment or data.
struct TextShape {
  /// `rows` is not empty.
  explicit TextShape(std::span<const SampleRow> rows);

  /// Whether the row is as wide as the others.
  bool fits(std::span<const TextField> fields) const {
    return std::ssize(fields) >= width && filled_width(fields) <= most_fields;
  }
  /// The row's cells of one kind, among the columns that mostly hold numbers. Empty cells do not count.
  Index count_in_numbers(const SampleRow& row, CellKind kind) const;
  /// Whether it fits, and has numbers and no text where the others have numbers.
  bool is_row(const SampleRow& row) const;

  Index width = 0;       ///< The fields of a row, less those that only trailing delimiters make.
  Index width_line = 0;  ///< A line that has this width.
  Index most_fields = 0;
  std::vector<Index> votes;  ///< (most_fields): a column's numbers less its text.
  bool has_numbers = false;
};

/// What stands above the first row of data: titles, and a header.
struct TextHeader {
  Index rows = 0;                       ///< Of the sample. At least one is left.
  Index line = 0;                       ///< Of the names; or 0.
  std::vector<std::string> names = {};  ///< At least as many as the shape is wide; or none.
  bool marks_labels = false;            ///< The first column has whole numbers that alone are in quotes, as R writes.
};

/// Refuses a line that could be either names or data. `comments` are those above the rows, the last first, without
/// their #.
TextHeader find_header(std::span<const SampleRow> rows, std::span<const Line> comments, const TextShape& shape,
                       char delimiter, const TextContext& context);

}  // namespace haarflow
