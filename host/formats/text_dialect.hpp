// The first lines of a text, which decide how all of it is read.
#pragma once

#include "host/formats/reader.hpp"
#include "host/formats/text_cells.hpp"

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

/// What stands above the first row of data: titles, and a header.
struct TextHeader {
  Index lines = 0;                      ///< Of the sample, above the first row of data. At least one is left.
  Index width = 0;                      ///< The fields of a row, less those that only trailing delimiters make.
  Index width_line = 0;                 ///< A line that has this width.
  std::vector<std::string> names = {};  ///< (width); or empty if there is no header.
  Index label_columns = 0;              ///< The first columns, which the header marks as row labels.
};

/// Warns of each line that it passes over, and refuses one that could be either names or data.
TextHeader find_header(std::span<const SampleRow> rows, char delimiter, const TextContext& context);

/// Whether the first column has whole numbers in quotes, unlike the values, as R writes its row names. `rows` is not
/// empty.
bool starts_with_quoted_numbers(std::span<const SampleRow> rows);

// What the response of a regression shows of a text table, and how its cells are read.

/// Whether the response is given by a name that just one of the rows holds. The table then has a header.
bool names_response(std::span<const SampleRow> rows, const ReadOptions& options);

/// Refuses a response that is mostly text, and lists some of it. `names` may be empty.
void check_holds_numbers(std::span<const SampleRow> rows, Index column, const std::vector<std::string>& names,
                         const TextContext& context);

/// A response that holds classes.
class ClassColumn {
 public:
  ClassColumn(std::span<const SampleRow> rows, Index column);

  Index column() const { return column_; }
  /// Whether a cell is missing. "none" is a class. So is "-", as beside "+", unless the rows had two others.
  bool is_gap(std::string_view text) const;

 private:
  Index column_;
  bool has_two_others_;
};

/// How a table is written, as its first lines show.
struct TextDialect {
  char delimiter = kSpaces;
  char decimal = '.';
  TextHeader header = TextHeader();
  std::vector<Index> columns = {};  ///< Those that are read as numbers; at least one.
  std::vector<Index> margins = {};  ///< Left out unsaid, for having neither name nor values; they must stay empty.
  std::vector<Index> labels = {};   ///< Left out as text or row labels.
  std::optional<ClassColumn> classes = {};  ///< The response, if it is not the last of `columns`.
};

/// Takes the titles and the header, and leaves at least one line. It warns of the columns that it leaves out.
TextDialect detect_dialect(TextLines& lines, const TextContext& context);

}  // namespace haarflow
