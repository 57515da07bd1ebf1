#pragma once

#include <fstream>
#include "host/formats/reader.hpp"

namespace haarflow::figures {

/// A run folder as it is on disk. Anyone may have edited it, so none of its text is trusted.
class SavedRun {
 public:
  /// A value of run.json. Its key is dotted, as in "options.layers" or "inputs.0.path".
  struct Field {
    std::string key;
    std::string text;  ///< Empty for null; the items of a list are joined by commas.
    double number;     ///< NaN unless it is a number; 1 or 0 for true or false.
  };

  /// `record` is the text of run.json, which RunFolder has checked.
  SavedRun(std::filesystem::path folder, const std::string& record, const Monitor& monitor);

  const std::filesystem::path& folder() const { return folder_; }
  const Monitor& monitor() const { return monitor_; }
  const std::vector<Field>& fields() const { return fields_; }

  /// Empty if the key is missing or null.
  std::string text(std::string_view key) const;
  /// NaN if the key is missing or null. Throws InvalidArgument if it holds something else than a number.
  double number_or_nan(std::string_view key) const;
  /// Throws InvalidArgument unless it is a number.
  double number(std::string_view key) const;
  bool is_set(std::string_view key) const { return number_or_nan(key) == 1; }

  /// The path of one of the run's files. Throws InvalidArgument if it is missing, or is a folder, a pipe or the like.
  std::filesystem::path plain_file(std::string_view name) const;

  /// Throws InvalidArgument: "FOLDER/`file` `fault`", and the way out.
  [[noreturn]] void refuse(std::string_view file, std::string_view fault) const;

 private:
  const Field* find(std::string_view key) const;

  std::filesystem::path folder_;
  const Monitor& monitor_;
  std::vector<Field> fields_;
};

// Reads back what CsvWriter wrote. Unlike the reader of users' tables it guesses nothing: anything else is damage, and
// throws InvalidArgument with the file and the row.

/// Streams the rows of a file of any size.
class SavedCsv {
 public:
  SavedCsv(const SavedRun& run, std::string name);

  std::size_t column(std::string_view name) const;

  /// Moves to the next row; false at the end.
  bool next();
  /// As it stands in the file, with any quotes. Valid until next().
  std::string_view text(std::size_t column) const { return cells_[column]; }
  /// The text that CsvWriter was given.
  std::string words(std::size_t column) const;
  /// NaN for an empty cell.
  double number(std::size_t column) const;
  std::string_view text(std::string_view name) const { return text(column(name)); }
  double number(std::string_view name) const { return number(column(name)); }

  /// Sets each field, as CsvWriter::row_of() takes them, from the column of its name.
  void read(const Fields& fields) const;

  /// Throws InvalidArgument, naming the current row.
  [[noreturn]] void refuse(std::string_view fault) const;

 private:
  bool split_row();

  const SavedRun& run_;
  std::string name_;
  std::ifstream file_;
  std::string buffer_;
  std::size_t start_ = 0;  ///< Of the next row in `buffer_`.
  Index row_ = 0;          ///< The header is row 1.
  std::vector<std::string> header_;
  std::vector<std::string_view> cells_;
};

/// The named columns of a file with a row for each layer from 0, whole.
class LayerColumns {
 public:
  LayerColumns(const SavedRun& run, const std::string& name, const std::vector<std::string>& columns);

  Index rows() const { return std::ssize(columns_.begin()->second); }
  const std::vector<double>& operator[](const std::string& column) const { return columns_.at(column); }

 private:
  std::map<std::string, std::vector<double>> columns_;
};

/// Opens a .npy file of the run. Throws InvalidArgument unless it holds real numbers in this shape.
std::unique_ptr<ArrayReader> open_saved_array(const SavedRun& run, std::string_view name,
                                              const std::vector<Index>& shape);

}  // namespace haarflow::figures
