// Files that appear whole or not at all, and the arrays, tables and pictures that go into them.
#pragma once

#include "haarflow/output.hpp"
#include "host/core/common.hpp"

namespace haarflow {

inline constexpr const char* kAnotherOut = "choose another ⟨out⟩";

/// Takes the next bytes of a file.
using Append = std::function<void(std::string_view)>;

/// A file that gets its name, whole, at commit(), and otherwise never appears. Failures throw RuntimeFailure.
class AtomicFile {
 public:
  /// kCommitted opens the file that has the name, as if after commit().
  enum class Start { kEmpty, kCommitted };

  /// `way_out` ends the message of a failure.
  explicit AtomicFile(std::filesystem::path path, const char* way_out = kAnotherOut, Start start = Start::kEmpty);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  const std::filesystem::path& path() const { return path_; }

  /// Grows it to `bytes`, and claims the room where the file system allows it, so that a full disk shows before the
  /// work.
  void reserve(Index bytes);
  void write_at(Index offset, std::string_view bytes);
  void append(std::string_view bytes) { write_at(end_, bytes); }
  Append appender() {
    return [this](std::string_view bytes) { append(bytes); };
  }
  /// Whether it could fill `bytes`.
  bool read_at(Index offset, std::span<std::byte> bytes) const;
  /// Brings the content to the disk. After this, commit() needs no more room for it.
  void flush();
  /// Drops what lies past `bytes`.
  void truncate(Index bytes);
  /// Flushes, and replaces whatever has the name. Later writes change the file in place.
  void commit();
  void rename_at_commit(std::filesystem::path path) { path_ = std::move(path); }

  /// Removes what killed processes have left of such files, where the file system made them take a name at once.
  static void remove_leftovers(const std::filesystem::path& folder);

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  const char* way_out_;
  std::filesystem::path current_;  ///< A temporary name, until commit().
  int descriptor_ = -1;
  bool named_ = false;  ///< Whether `current_` exists.
  bool committed_ = false;
  Index end_ = 0;
};

// The rule for a result that is one file, outside a run folder.

struct FileKind {
  std::string_view option;       ///< The one that names the file, such as "--out".
  std::string_view extension;    ///< Such as ".csv".
  std::string_view description;  ///< Ends the sentence "--force replaces only ...".
  bool (*is_ours)(const std::filesystem::path& plain_file);
};

/// Throws InvalidArgument unless `path` is free, or `force` is set and it holds an earlier file of this kind.
void check_free(const std::filesystem::path& path, bool force, const FileKind& kind);

std::string first_bytes(const std::filesystem::path& path, std::size_t most);
/// Whether the file begins with these bytes, such as the header of one of our tables.
bool starts_with(const std::filesystem::path& path, std::string_view bytes);

/// A .npy file. Ours end their dictionary in ",)}", where NumPy has "), }".
FileKind npy_kind(std::string_view option);

/// Such a file: checked before the work, and again before it takes its name.
class OutputFile : public AtomicFile {
 public:
  /// Also throws InvalidArgument if `path` is one of the `others` that the command reads or writes.
  OutputFile(const std::filesystem::path& path, bool force, const FileKind& kind,
             const std::vector<std::filesystem::path>& others = {});

  void check_and_commit();

 private:
  bool force_;
  FileKind kind_;
};

/// What precedes a row-major array of `type`, such as "f8", in version 1.0 of .npy: a magic string, the length of the
/// rest in two bytes, and a dictionary padded to a multiple of 64.
inline std::string npy_preamble(std::string_view type, std::span<const Index> shape) {
  constexpr std::string_view kMagic("\x93NUMPY\x01\x00", 8);
  std::string extents;
  for (const Index extent : shape) extents += fmt::format("{}{},", extents.empty() ? "" : " ", extent);
  const std::string dictionary = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}",
                                             std::endian::native == std::endian::big ? '>' : '<', type, extents);
  const Index length = round_up(std::ssize(kMagic) + 2 + std::ssize(dictionary) + 1, 64) - std::ssize(kMagic) - 2;
  return fmt::format("{}{}{}{:<{}}\n", kMagic, static_cast<char>(length % 256), static_cast<char>(length / 256),
                     dictionary, length - 1);
}

// Where a large result goes, piece by piece and in any order: into memory or into a .npy file.

/// A row-major array of float64 or complex128.
struct OutputLayout {
  std::vector<std::int64_t> shape;
  bool is_complex = false;
  bool is_single = false;  ///< Only in a file.

  /// As a double, because the product of a job's sizes may overflow.
  double bytes() const;
  /// What precedes the elements in a .npy file.
  std::string preamble() const;
};

class ArrayWriter {
 public:
  using Sink = std::function<void(Index offset, std::string_view bytes)>;

  /// Sizes `array`, and fills it. Throws InvalidArgument, naming `what`, if it cannot fit in memory.
  ArrayWriter(const OutputLayout& layout, Array& array, const std::string& what);
  /// Writes the header of a .npy file, and claims the room for its data.
  ArrayWriter(const OutputLayout& layout, AtomicFile& file);
  explicit ArrayWriter(Sink sink) : write_bytes_(std::move(sink)) {}

  /// `offset` is from the first element.
  void write_bytes(Index offset, std::string_view bytes) const { write_bytes_(offset, bytes); }

  /// Sets the elements from `first` on. T is the array's own scalar type.
  template <class T>
  void write(Index first, std::span<const T> values) const {
    write_bytes_(first * Index{sizeof(T)}, {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }

 private:
  Sink write_bytes_;
};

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

  /// The numbers and texts among `fields`, to end a row; and their names, for a header.
  void row_of(const Fields& fields);
  static std::string header_of(const Fields& fields);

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

/// A whole CSV file of structs that have fields(). `counter` names a first column that counts them from 0.
template <class Row>
void write_table(AtomicFile& file, const std::vector<Row>& rows, const std::string& counter = "") {
  CsvWriter csv(file, (counter.empty() ? "" : counter + ',') + CsvWriter::header_of(Row().fields()));
  for (Index place = 0; place < std::ssize(rows); ++place) {
    (counter.empty() ? csv : csv.start_row(place)).row_of(const_cast<Row&>(rows[place]).fields());
  }
  csv.flush();
}

/// The bytes of a grey PNG file: square images of this side, `per_row` to a row, with thin lines between them. Pixels
/// are clipped to [0, 1], 0 being black; NaN is black. Each pixel is drawn `zoom` times as wide and as high.
std::string png_sheet(std::span<const double> images, Index side, Index per_row, Index zoom);

/// Whether png_sheet() wrote this file.
bool is_our_png(const std::string& path);

}  // namespace haarflow
