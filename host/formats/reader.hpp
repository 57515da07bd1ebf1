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

  /// The values in one entry of the first axis.
  Index row_size() const;
  /// Such as "(3, 4)".
  std::string describe_shape() const;
};

/// A column that a stored model needs.
struct WantedColumn {
  Index column = 0;
  std::vector<std::string> levels = {};  ///< Of a category.
};

struct ReadOptions {
  /// If false, lines such as "1,5" cannot be one column with decimal commas.
  bool may_be_one_column = true;
  /// Rows are real samples, with further axes flattened. Rows with a missing value, and columns that are no features,
  /// are left out with a warning, and every value that is read is finite.
  bool samples = false;
  // Text is searched for what is not set.
  std::optional<char> delimiter = {};  ///< A space stands for any run of spaces and tabs.
  std::optional<char> decimal = {};
  std::optional<bool> header = {};
  // Names, or numbers from 1; for text and for samples.
  std::vector<std::string> columns = {};
  std::vector<std::string> drop = {};
  bool as_release_0_1 = false;  ///< As in FileOptions.

  // For samples.
  std::string response = {};                 ///< That column ends each row, whatever `columns` and `drop` say of it.
  std::vector<std::string> categories = {};  ///< Columns that are categories, whatever they hold.
  /// With it, categories are read too. It hears each one's text in a complete row, and returns the value.
  std::function<double(Index column, std::string_view)> level = {};
  bool gaps_are_levels = false;  ///< A missing value of a category is the level "", and costs no row.
  /// Given the layout of the columns on offer, returns those that make a row.
  std::function<std::vector<WantedColumn>(const ArrayLayout&)> narrow = {};
  std::vector<std::string> known_names = {};  ///< A first row of nothing but these is a header.
  bool lists_rows = false;                    ///< See TableReader::rows_left_out().
};

/// Streams an array in row-major order, whatever its order in the file, and reports the rows to the monitor.
class ArrayReader {
 public:
  virtual ~ArrayReader() = default;

  /// The path, safe to print, or "standard input".
  virtual const std::string& name() const = 0;
  virtual const ArrayLayout& layout() const = 0;
  /// The relative spacing of the numbers as stored; 0 for integers in a binary file. For text that is no table of
  /// samples, of those read so far.
  virtual double rounding() const = 0;

  /// Reads the next values and returns their count, which is short only at the end. A complex value takes two doubles,
  /// the real part first, and `values` must have room for both. Binary files may give NaN and infinities; text never.
  virtual Index read(std::span<double> values) = 0;
  /// Call it once, after the last value. It refuses trailing data.
  virtual SourceFile finish() = 0;
};

/// The content of a file, or of the one array in a .npz file; "-" is standard input.
std::unique_ptr<ByteStream> open_stream(const std::filesystem::path& path, const Monitor& monitor);

/// Opens memory, or delimited text, .npy or IDX, told by content, gzipped or not. `source` and `monitor` must outlive
/// the reader.
std::unique_ptr<ArrayReader> open_array(const Source& source, const Monitor& monitor, const ReadOptions& options = {});

/// All the values that are left; T is Complex just if the array is. Memory grows with the data that really arrives.
template <class T>
std::vector<T> read_all(ArrayReader& reader);

}  // namespace haarflow
