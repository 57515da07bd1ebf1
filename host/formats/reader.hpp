// The one way to read numbers from a file. Bad content throws InvalidArgument, naming the file, cause and way out.
#pragma once

#include "haarflow/source.hpp"
#include "host/formats/bytes.hpp"

namespace haarflow {

/// The first axis of text and of samples, whose rows are counted only by reading them.
inline constexpr Index kUnknownRows = -1;

struct ArrayLayout {
  std::vector<Index> shape = {};  ///< At least one axis, none of them 0; text has two. The product fits in an Index.
  bool is_complex = false;
  bool is_whole = false;  ///< Stored as integers.
  bool is_unsigned_bytes = false;
  bool has_image_axes = false;  ///< For samples: the file has three axes or more.
  /// For text and for samples: the file's column, from 0, of each value in a row.
  std::vector<Index> columns = {};
  std::vector<std::string> column_names = {};  ///< Of all the file's columns, from a text's header; or empty.
  Index width = 0;                             ///< For text and for samples: the count of the file's columns.
  std::map<Index, std::vector<std::string>> labels = {};  ///< As in ArrayView.

  /// The values in one entry of the first axis.
  Index row_size() const;
  /// Such as "(3, 4)".
  std::string describe_shape() const;
};

/// A missing value among samples.
struct Gap {
  Index row = 0;           ///< Among the file's rows of data, from 0.
  bool is_nan = false;     ///< NaN itself, rather than an empty cell or a mark such as NA.
  std::string place = {};  ///< Such as "row 2 (line 3), column 1 ('mass')".
};

struct ReadOptions {
  /// If false, lines such as "1,5" cannot be one column with decimal commas.
  bool may_be_one_column = true;
  /// Rows are real samples, with further axes flattened. Text columns, and rows with a missing value, are left out with
  /// a warning, and every value that is read is finite.
  bool samples = false;
  // Text is searched for what is not set.
  std::optional<char> delimiter = {};  ///< A space stands for any run of spaces and tabs.
  std::optional<char> decimal = {};
  std::optional<bool> header = {};
  // Names, or numbers from 1; for text and for samples.
  std::vector<std::string> columns = {};
  std::vector<std::string> drop = {};
  // For samples.
  /// Given the layout that would be read, returns those of its `columns` that are to be, in the same order.
  std::function<std::vector<Index>(const ArrayLayout&)> narrow = {};
  /// Hears of each missing value, before its row is left out. With it, a column of NaN is read like any other.
  std::function<void(const Gap&)> on_gap = {};
  /// A name, or a number from 1. That column ends each row, whatever `columns` and `drop` say of it.
  std::string response = {};
  /// With it, the response holds classes, and may be text. It hears that of each complete row, and returns its value.
  std::function<double(std::string_view)> classify = {};
};

/// Streams an array in row-major order, whatever its order in the file, and reports the rows to the monitor.
class ArrayReader {
 public:
  virtual ~ArrayReader() = default;

  /// The path, safe to print, or "standard input".
  virtual const std::string& name() const = 0;
  virtual const ArrayLayout& layout() const = 0;
  /// The relative spacing of the numbers as stored; 0 for integers in a binary file. For text, of those read so far.
  virtual double rounding() const = 0;

  /// Reads the next values and returns their count, which is short only at the end. A complex value takes two doubles,
  /// the real part first, and `values` must have room for both. Binary files may give NaN and infinities; text never.
  virtual Index read(std::span<double> values) = 0;
  /// Call it once, after the last value. It refuses trailing data.
  virtual SourceFile finish() = 0;
};

/// Opens memory, or delimited text, .npy or IDX, told by content, gzipped or not; "-" is standard input. `monitor` must
/// outlive the reader.
std::unique_ptr<ArrayReader> open_array(const Source& source, const Monitor& monitor, const ReadOptions& options = {});

/// All the values that are left; T is Complex just if the array is. Memory grows with the data that really arrives.
template <class T>
std::vector<T> read_all(ArrayReader& reader);

// Naming and choosing the columns of a table. A column counts from 0 here, and from 1 for users.

/// Such as "column 3 ('mass')". `names` may be empty.
std::string describe_column(Index column, const std::vector<std::string>& names);

/// Describes every column that has a name, and the others in runs, such as "columns 1 to 12". Long lists are cut.
std::string list_columns(std::span<const Index> columns, const std::vector<std::string>& names);

struct ChosenColumns {
  std::vector<Index> columns;  ///< In the file's order, without the response; at least one.
  std::optional<Index> response;
};

/// Those of `count` columns that --columns and --drop leave, and --response. `file` is its name, for messages.
ChosenColumns choose_columns(Index count, const std::vector<std::string>& names, const ReadOptions& options,
                             const std::string& file, const Monitor& monitor);

/// Whether the last row that it was shown is the sum of the others, as a spreadsheet's totals are.
class Totals {
 public:
  void see(std::span<const double> row) {
    last_.resize(row.size());
    sums_.resize(row.size());
    for (std::size_t i = 0; i < row.size(); ++i) sums_[i] += std::exchange(last_[i], row[i]);
  }

  bool end_the_rows() const {
    constexpr double kTolerance = 1e-3;  // A spreadsheet adds the numbers before it rounds them.
    const auto agree = [](double last, double sum) { return std::abs(last - sum) <= kTolerance * std::abs(last); };
    return std::ranges::count(sums_, 0.0) + 1 < std::ssize(sums_) && std::ranges::equal(last_, sums_, agree);
  }

 private:
  std::vector<double> last_, sums_;
};

/// Fewer rows may count upwards, or add up, by chance.
inline constexpr Index kMinRows = 5;

/// A reader that makes its values one row at a time.
class RowReader : public ArrayReader {
 public:
  Index read(std::span<double> values) override {
    Index filled = 0;
    while (filled < std::ssize(values)) {
      if (rest_.empty() && !advance()) break;
      const Index count = std::min(std::ssize(values) - filled, std::ssize(rest_));
      std::copy_n(rest_.begin(), count, &values[filled]);
      rest_ = rest_.subspan(count);
      filled += count;
    }
    return filled;
  }

 protected:
  /// The next row, valid until the next call; empty at the end.
  virtual std::span<const double> next_row() = 0;

  /// Fetches the next row; false at the end.
  bool advance() {
    rest_ = next_row();
    if (!rest_.empty()) ++rows_;
    return !rest_.empty();
  }
  Index rows() const { return rows_; }

 private:
  std::span<const double> rest_;
  Index rows_ = 0;
};

/// The rows that were left out for a missing value, in memory that does not grow with their number.
class MissingRows {
 public:
  /// Notes a missing value. `row` counts from 1, and never falls.
  void add(Index row, Index column) {
    columns_.insert(column);
    if (row == last_) return;
    last_ = row;
    if (++count_ <= kRowsNamed) first_.push_back(row);
  }

  /// `unit` is what a row is called: "line" or "row".
  void warn_of_them(const ArrayReader& reader, std::string_view unit, Index rows_kept, const Monitor& monitor) const {
    if (count_ == 0) return;
    const std::vector<Index> columns(columns_.begin(), columns_.end());
    warn(monitor, "{}: left out {} of {} rows for a missing value in {}: {}{} {}{}", reader.name(), count_,
         count_ + rows_kept, list_columns(columns, reader.layout().column_names), unit, count_ > 1 ? "s" : "",
         fmt::join(first_, ", "), count_ > kRowsNamed ? fmt::format(" and {} more", count_ - kRowsNamed) : "");
  }

 private:
  static constexpr Index kRowsNamed = 20;

  Index count_ = 0;
  Index last_ = 0;
  std::vector<Index> first_;
  std::set<Index> columns_;
};

/// Reads an array of a binary file or of memory as samples: the chosen columns of the rows that have no NaN there. It
/// refuses infinities.
std::unique_ptr<ArrayReader> make_sample_reader(std::unique_ptr<ArrayReader> array, const ReadOptions& options,
                                                const Monitor& monitor);

/// Reads a table of finite numbers, as people save it. docs/inputs.md has the rules.
std::unique_ptr<ArrayReader> make_text_reader(std::unique_ptr<ByteStream> stream, const ReadOptions& options);

}  // namespace haarflow
