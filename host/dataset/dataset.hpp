#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "haarflow/dataset.hpp"
#include "host/io/record_fields.hpp"
#include "host/io/source_file.hpp"

namespace haarflow {

/// Which of a file's columns a table holds. Empty for images.
struct Columns {
  std::vector<Index> places = {};       ///< Each one's place in the file, from 0.
  std::vector<std::string> names = {};  ///< Of all the file's columns, from its header; or empty.
  Index width = 0;                      ///< The count of the file's columns.
};

struct Dataset::Parts {
  using Values = std::variant<std::vector<std::uint8_t>, std::vector<float>, std::vector<double>>;

  std::string name;  ///< For messages: the path, safe to print, or "the data".
  Index count = 0;   ///< At least 1.
  Index dim = 0;
  /// (count, dim), all finite. Images are bytes, which count as 255ths, or floats; a table is doubles.
  Values values;
  bool transposed = false;                 ///< Whether each image is the transpose of what its file holds.
  std::optional<bool> asked_to_transpose;  ///< The option, if it was given.
  Columns columns;
  std::vector<Index> missing_rows;   ///< The file's rows of data that were left out, from 0, ascending.
  std::optional<SourceFile> source;  ///< Empty for data from memory.
  RecordFields options;              ///< For run.json: how it was read, without the path.

  bool is_images() const { return !std::holds_alternative<std::vector<double>>(values); }
  /// Writes whole rows from `first` on, bytes divided by 255.
  [[gnu::visibility("hidden")]] void copy_rows(Index first, std::span<double> out) const;
  /// A copy with other values, in rows of `row_size`.
  [[gnu::visibility("hidden")]] std::shared_ptr<Parts> with_values(Values other, Index row_size) const;
};

/// These rows, in this order. The result has no `missing_rows`.
Dataset select_rows(const Dataset& data, std::span<const Index> rows);

/// These of a table's columns, counted from 0 among those that it holds, in this order.
Dataset select_columns(const Dataset& table, std::span<const Index> columns);

/// `data` as a flow takes it that was fitted to images (no `columns.places`), or to these columns of a table. Columns
/// are found by name if both files name them, and otherwise by place: in a file as wide as that one, or in one that
/// holds just those columns. Throws InvalidArgument, saying what differs, if that cannot be done.
Dataset conform(const Dataset& data, const Columns& columns);

/// Reads a file and conforms it. Only the columns that the flow uses are read, so a fault in another costs no row; and
/// the flow, not the content, decides whether 784 columns are images.
Dataset read_for(const std::filesystem::path& path, const DatasetOptions& options, const Columns& columns,
                 const Monitor& monitor);

/// SHA-256 of the shape and the values, by which a run knows its data again under any name.
std::string fingerprint(const Dataset& data);

}  // namespace haarflow
