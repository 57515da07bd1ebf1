#pragma once

#include "haarflow/dataset.hpp"
#include "host/formats/binary.hpp"
#include "host/formats/table.hpp"

namespace haarflow {

/// Which of a file's columns a table holds. Empty for images.
struct Columns {
  std::vector<Index> places = {};       ///< Each one's place in the file, from 0.
  std::vector<std::string> names = {};  ///< Of all the file's columns, from its header; or empty.
  Index width = 0;                      ///< The count of the file's columns.
  /// By their places, of categories and booleans: the labels for which their values 0, 1, 2, ... stand. -1 is another.
  std::map<Index, std::vector<std::string>> levels = {};

  /// Whether it is a category. A boolean is a number too.
  bool is_text(Index place) const {
    if (!levels.contains(place)) return false;
    const std::vector<std::string>& labels = levels.at(place);
    return labels.size() != 2 || parse_boolean(labels[0]) != false || parse_boolean(labels[1]) != true;
  }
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

/// Without a table's categories, of which it warns, and with its booleans as numbers. Throws InvalidArgument if fewer
/// than two columns are left.
Dataset numbers_of(const Dataset& data, const Monitor& monitor);

/// Swaps the rows and columns of every image, and notes it in `transposed`.
void transpose_images(Dataset::Parts& images);

/// `data` as a flow takes it that was fitted to images (no `columns.places`), or to these columns of a table. Columns
/// are found by name if both files name them, and otherwise by place: in a file as wide as that one, or in one that
/// holds just those columns. A category gets the values of `columns`. Throws InvalidArgument, saying what differs, if
/// that cannot be done.
Dataset conform(const Dataset& data, const Columns& columns);

/// Reads a file and conforms it. Only the columns that the flow uses are read, so a fault in another costs no row; and
/// the flow, not the content, decides whether 784 columns are images.
Dataset read_for(const Source& source, const DatasetOptions& options, const Columns& columns, const Monitor& monitor);

/// SHA-256 of the shape and the values, by which a run knows its data again under any name.
std::string fingerprint(const Dataset& data);

/// For each of the `fitted` columns, which of the `held` ones of the file `name` it is, by the rules of conform().
std::vector<Index> match_columns(const Columns& held, const Columns& fitted, const std::string& name);

/// Throws InvalidArgument unless `value`, number `place` from 0 among the pixels of `name`, is finite as a float.
float to_pixel(double value, Index place, std::string_view name);

// Finding the file of images in a download of EMNIST, MNIST or Fashion-MNIST.

inline constexpr std::string_view kWhereToGetEmnist =
    "download gzip.zip from https://www.nist.gov/itl/products-and-services/emnist-dataset and give that file, or its "
    "emnist-digits-train-images-idx3-ubyte.gz";

/// What a file's usual name says.
struct ImagesName {
  std::string split;  ///< EMNIST's; empty for MNIST and Fashion-MNIST, which share their names.
  bool test = false;
  bool is_csv = false;
};

/// For a name without folders, such as emnist-digits-train-images-idx3-ubyte.gz.
std::optional<ImagesName> parse_images_name(std::string_view name);

struct ImagesFile {
  std::filesystem::path path;
  std::string member;  ///< If `path` is a zip archive.
  ImagesName name;
};

/// The file that the options ask for, if `path` is a download; nothing if it is a file to read as it is. Throws
/// InvalidArgument for a missing path, and for a download or a folder that lacks those images.
std::optional<ImagesFile> find_images(const std::filesystem::path& path, const DatasetOptions& options);

}  // namespace haarflow
