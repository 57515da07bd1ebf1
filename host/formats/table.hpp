// A table of text or in an array, as rows of numbers. docs/inputs.md has the rules. A column counts from 0 here, and
// from 1 for users.
#pragma once

#include "host/formats/reader.hpp"
#include "host/formats/text_cells.hpp"

namespace haarflow {

/// Why a line or a row is no data.
enum class LineKind { kHeader, kBlank, kComment, kNote, kMissing, kTotal };

/// Some lines, in memory that does not grow with their number.
struct Lines {
  static constexpr Index kListed = 20;

  Index count = 0;
  std::vector<Index> first = {};

  void add(Index line) {
    if (++count <= kListed) first.push_back(line);
  }
};

struct Cell {
  std::string_view text;
  Index line = 0;
};

/// The cells of a table, a row at a time.
class Table {
 public:
  virtual ~Table() = default;

  /// A column's cells in the first rows, which decide its kind. Only before next().
  virtual std::vector<Cell> sample(Index column) const = 0;
  /// Moves to the next row; false at the end.
  virtual bool next() = 0;
  /// Writes those cells of the row that are plain numbers, and NaN for the others.
  virtual void numbers(std::span<const Index> columns, std::span<double> values) = 0;
  /// Valid until the next call.
  virtual std::string_view cell(Index column) = 0;
  virtual void report_progress(Index /*done*/, Index /*total*/) {}
  virtual double rounding() const = 0;
  virtual SourceFile finish() = 0;

  std::string name;
  ArrayLayout layout;             ///< Its names, width and flags.
  std::optional<char> delimiter;  ///< Of text.
  char decimal = '.';
  Index label_columns = 0;      ///< The first columns, if the way they are written marks them as row labels.
  std::vector<Index> declared;  ///< The columns that are declared as categories.
  std::map<Index, std::span<const std::string>> labels;  ///< Of an array, as in ArrayView.
  std::map<LineKind, Lines> lines;

  // Of the current row.
  Index line = 0;    ///< From 1; in an array, the row.
  Index place = -1;  ///< Among the rows, empty ones included, from 0. At the end, their count.
  bool is_last = false;
};

/// Takes the titles and the header, and leaves at least one row.
std::unique_ptr<Table> make_text_table(std::unique_ptr<ByteStream> stream, const ReadOptions& options);
/// Further axes are flattened. `view` is null, or the array's own, and must outlive the table.
std::unique_ptr<Table> make_array_table(std::unique_ptr<ArrayReader> array, const ArrayView* view = nullptr);

// Columns.

enum class ColumnKind { kReal, kWhole, kBoolean, kCategory, kDate, kIdentifier, kEmpty };

struct Column {
  ColumnKind kind = ColumnKind::kEmpty;
  std::string content = {};              ///< For messages, such as "text such as 'mar'".
  std::string unit = {};                 ///< The currency or percent sign of its numbers.
  std::vector<std::string> levels = {};  ///< Known to be levels, though they may look like a missing value.
  std::array<std::string, 2> truths = {"false", "true"};  ///< As a boolean column spells them.

  bool has_numbers() const { return kind <= ColumnKind::kBoolean; }
  /// As is_missing(), but "none" is a level of a category.
  bool lacks(std::string_view text) const;
};

Column find_kind(std::span<const Cell> cells);

/// Whether the name is empty, or has a word such as id, index, row or key.
bool marks_identifier(std::string_view name);

/// Whether the label has a word such as Total or Mean.
bool is_summary(std::string_view label);

/// The decimal mark of these columns of the table's sample, if they show one. Throws InvalidArgument if a number has
/// two readings.
std::optional<char> find_decimal(const Table& table, std::span<const Index> columns, bool as_release_0_1,
                                 const Monitor& monitor);

/// The column, among `count`, that a name or a number from 1 stands for. `origin` starts each message.
Index find_column(std::string_view word, Index count, const std::vector<std::string>& names, const std::string& origin,
                  const Monitor& monitor);

/// The columns that `option` names, once each and rising.
std::vector<Index> find_columns(const Table& table, const std::vector<std::string>& words, std::string_view option,
                                const Monitor& monitor);

/// Such as "column 3 ('mass')". `names` may be empty.
std::string describe_column(Index column, const std::vector<std::string>& names);

/// Its name, or else its number from 1. `names` may be empty.
std::string name_of_column(Index column, const std::vector<std::string>& names);

/// Describes every column that has a name, and the others in runs, such as "columns 1 to 12". Long lists are cut.
std::string list_columns(std::span<const Index> columns, const std::vector<std::string>& names);

/// The chosen columns of a table's complete rows. The last call, finish(), tells the monitor and the record what was
/// used and what was left out.
class TableReader : public ArrayReader {
 public:
  /// Call it when read() has come to an end. If it returns true, a column that was empty so far has a value: so the
  /// rows that were read are incomplete after all, layout() has changed, and read() starts anew.
  virtual bool restart() = 0;
  /// After the last row: the places in a row of the columns that have not turned out to be identifiers. It
  /// tells of rows that lie far from the others.
  virtual const std::vector<Index>& features() = 0;
  /// For the record: the caller does without this column of the file.
  virtual void leave_out(Index column, std::string_view reason) = 0;
  virtual const Column& column(Index place) const = 0;
  /// With ReadOptions::lists_rows, after the last row: the places of those that were left out, ascending.
  virtual const std::vector<Index>& rows_left_out() const = 0;
  /// Such as "line 3, column 1 ('mass')"; or empty.
  virtual const std::string& first_gap() const = 0;
};

/// `monitor` must outlive the reader.
std::unique_ptr<TableReader> make_table_reader(std::unique_ptr<Table> table, const ReadOptions& options,
                                               const Monitor& monitor);

/// As open_array(), but any array is a table.
std::unique_ptr<TableReader> open_table(const Source& source, const Monitor& monitor, const ReadOptions& options);

}  // namespace haarflow
