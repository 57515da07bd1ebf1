// Reads back what CsvWriter wrote. Unlike the reader of users' tables it guesses nothing: anything else is damage, and
// throws InvalidArgument with the file and the row.
#pragma once

#include <fstream>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "host/report/saved_run.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow::figures {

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

}  // namespace haarflow::figures
