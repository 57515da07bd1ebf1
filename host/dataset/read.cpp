// Decides whether a file holds images or a table, and which way up the images are.
#include <fmt/format.h>

#include <algorithm>

#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/dataset/conform.hpp"
#include "host/dataset/download.hpp"
#include "host/dataset/images.hpp"
#include "host/dataset/rows.hpp"
#include "host/inputs/file_options.hpp"
#include "host/io/file_format.hpp"
#include "host/io/quote.hpp"
#include "host/io/sample_reader.hpp"
#include "host/io/text_cells.hpp"
#include "host/io/text_reader.hpp"
#include "host/io/zip_archive.hpp"

namespace haarflow {
namespace {

Columns columns_of(const ArrayLayout& layout) { return {layout.columns, layout.column_names, layout.width}; }

/// The axes after the first, less those of size 1.
std::vector<Index> row_axes(const ArrayLayout& layout) {
  std::vector<Index> axes(layout.shape.begin() + 1, layout.shape.end());
  std::erase(axes, 1);
  return axes;
}

/// One use reads one file.
class DatasetReader {
 public:
  /// `fitted` is null, or what a flow was fitted to.
  DatasetReader(const DatasetOptions& options, const Columns* fitted, const Monitor& monitor)
      : options_(options), fitted_(fitted), monitor_(monitor), read_options_(check_file_options(options.file)) {
    if (options.file.standardize || options.file.noise != 0) {
      throw InvalidArgument(
          "a flow scales its data itself and adds its own noise; leave standardize and noise out of "
          "the options for its file");
    }
    read_options_.may_be_one_column = false;
    read_options_.samples = true;
    read_options_.on_gap = [this](const Gap& gap) { see_gap(gap); };
    if (wants_table()) read_options_.narrow = [this](const ArrayLayout& layout) { return needed_columns(layout); };
  }

  Dataset read(const std::filesystem::path& path) {
    const std::optional<ImagesFile> found = find_images(path, options_);
    const std::filesystem::path& file = found ? found->path : path;
    auto stream = found && !found->member.empty()
                      ? std::make_unique<ByteStream>(open_zip_member(file, found->member), monitor_)
                      : std::make_unique<ByteStream>(file, monitor_);
    data_.name = stream->file().name();
    if (stream->peek(kMatlab.size()) == kMatlab) {
      refuse(
          fmt::format("is a MATLAB .mat file, which haarflow does not read; save the numbers as CSV or .npy, or for "
                      "EMNIST, {}",
                      kWhereToGetEmnist));
    }
    const FileFormat format = detect_format(*stream);
    identify(found && !found->member.empty() ? std::filesystem::path(found->member) : file, *stream, format);
    if (format == FileFormat::kText) {
      read_text(std::move(stream));
    } else {
      read_binary(std::move(stream), format);
    }
    if (data_.is_images()) {
      finish_images();
    } else if (options_.transpose == true) {
      refuse("is a table, so --transpose, which turns images, does not apply; leave it out");
    }
    data_.options = record(found.has_value());
    return Dataset(std::make_shared<Dataset::Parts>(std::move(data_)));
  }

 private:
  static constexpr std::string_view kMatlab = "MATLAB ";

  [[noreturn]] void refuse(std::string_view cause) const { refuse_data(data_.name, cause); }
  bool wants_table() const { return fitted_ != nullptr && !fitted_->places.empty(); }
  bool wants_images() const { return fitted_ != nullptr && fitted_->places.empty(); }
  bool chooses_columns() const { return !options_.file.columns.empty() || !options_.file.drop.empty(); }

  /// Nothing in the content tells EMNIST, which is stored transposed, from MNIST, which is not.
  void identify(const std::filesystem::path& file, const ByteStream& stream, FileFormat format) {
    for (const std::filesystem::path& path : {file, std::filesystem::path(stream.gzipped_name())}) {
      const std::string name = lower_case(path.filename().string());
      if (!name.starts_with("emnist")) continue;
      const std::optional<ImagesName> parsed = parse_images_name(name);
      named_like_emnist_ = true;
      is_emnist_ = is_emnist_ || format == FileFormat::kIdx || (format == FileFormat::kText && parsed);
      if (parsed && split_.empty()) split_ = parsed->split;
    }
    if (options_.split != DatasetOptions().split && lower_case(options_.split) != split_) {
      warn(monitor_, fmt::format("{}: is read though --split is {}, which only chooses among the files of an EMNIST "
                                 "download",
                                 data_.name, quote(options_.split)));
    }
  }

  void see_gap(const Gap& gap) {
    if (gap.is_nan) {
      refuse(
          fmt::format("{} is NaN, which a flow cannot take; correct it, or remove its row or its column", gap.place));
    }
    if (data_.missing_rows.empty()) first_gap_ = gap.place;
    if (data_.missing_rows.empty() || data_.missing_rows.back() != gap.row) data_.missing_rows.push_back(gap.row);
  }

  std::vector<Index> needed_columns(const ArrayLayout& layout) const {
    std::vector<Index> places = match_columns(columns_of(layout), *fitted_, data_.name);
    for (Index& place : places) place = layout.columns[place];
    std::ranges::sort(places);
    return places;
  }

  /// Names that are numbers, such as years, pass for a row of data unless they are known.
  bool starts_with_fitted_names(ByteStream& stream) const {
    if (!wants_table() || fitted_->names.empty()) return false;
    std::string kept;
    for (const Index place : fitted_->places) kept += fitted_->names[place] + ',';
    kept.pop_back();
    const auto is_first_line = [&](const std::string& line) {
      const std::string_view start = stream.peek(std::ssize(line) + 1);
      return start == line + '\n' || start == line + '\r';
    };
    return is_first_line(kept) || is_first_line(fmt::format("{}", fmt::join(fitted_->names, ",")));
  }

  void read_text(std::unique_ptr<ByteStream> stream) {
    if (!read_options_.header && starts_with_fitted_names(*stream)) read_options_.header = true;
    const std::unique_ptr<ArrayReader> reader = make_text_reader(std::move(stream), read_options_);
    const std::vector<Index>& columns = reader->layout().columns;
    const Index dim = std::ssize(columns);
    // A label is not guessed among columns that the user chose, or between which one was left out.
    const bool is_unbroken = columns.back() - columns[0] + 1 == dim;
    const bool has_label = dim == kImageDim + 1 && options_.file.columns.empty() && is_unbroken;
    const bool may_be_images = !wants_table() && (has_label || (dim == kImageDim && is_unbroken));
    if (is_emnist_ && !may_be_images && !wants_table()) {
      refuse(fmt::format("is named as EMNIST's CSV, but {} of its columns are read, not a label and 784 pixels; {}",
                         dim,
                         chooses_columns() ? "leave out --columns and --drop" : "download it again, or rename it"));
    }
    const bool must_be_images = is_emnist_ || wants_images();
    read_samples(*reader, !may_be_images   ? RowKind::kTable
                          : must_be_images ? RowKind::kBytesOrFloats
                                           : RowKind::kBytesOrTable);
    if (data_.is_images()) drop_labels(data_, data_.columns, monitor_);
  }

  void read_binary(std::unique_ptr<ByteStream> stream, FileFormat format) {
    const BinaryHeader header = format == FileFormat::kNpy ? read_npy_header(*stream) : read_idx_header(*stream);
    refuse_text_options(*stream, read_options_);
    std::unique_ptr<StoredArrayReader> array = make_binary_reader(std::move(stream), header);
    const ArrayLayout& layout = array->layout();
    const bool has_image_axes = check_shape(layout, format);
    const bool is_whole =
        header.type.kind == NumberType::Kind::kSigned || header.type.kind == NumberType::Kind::kUnsigned;
    RowKind kind = RowKind::kTable;
    if (has_image_axes || (layout.row_size() == kImageDim && !chooses_columns() && !wants_table())) {
      if (is_whole) kind = RowKind::kBytesOrTable;
      if (has_image_axes || wants_images()) kind = is_whole ? RowKind::kBytesOrFloats : RowKind::kFloats;
    }
    if (kind == RowKind::kTable || !layout.is_unsigned_bytes) {
      const Index rows = layout.shape[0];
      const std::unique_ptr<ArrayReader> reader = make_sample_reader(std::move(array), read_options_, monitor_);
      const Index value_bytes = kind == RowKind::kTable ? sizeof(double) : kind == RowKind::kFloats ? sizeof(float) : 1;
      check_promise(rows, reader->layout().row_size() * value_bytes);
      return read_samples(*reader, kind);
    }
    check_promise(layout.shape[0], kImageDim);
    read_byte_images(*array, data_);
    data_.source = array->finish();
  }

  /// Returns whether the array has the axes of images.
  bool check_shape(const ArrayLayout& layout, FileFormat format) const {
    if (layout.is_complex) refuse("holds complex numbers, but a flow's data is real; save the parts as columns");
    if (format == FileFormat::kIdx && layout.shape.size() == 1) {
      refuse(fmt::format("holds {} labels, not images; give the file with images-idx3 in its name", layout.shape[0]));
    }
    const std::vector<Index> axes = row_axes(layout);
    if (axes.size() < 2) return false;
    if (axes != std::vector{kImageSide, kImageSide}) {
      refuse(
          fmt::format("has shape {}, but the network for images takes grey ones of 28 x 28; resize them, or to fit "
                      "them as a table, save them as floats of shape ({}, {})",
                      layout.describe_shape(), layout.shape[0], layout.row_size()));
    }
    if (chooses_columns()) refuse("holds images, so --columns and --drop do not apply; leave them out");
    if (wants_table()) refuse("holds images, but the flow was fitted to a table; give such a table");
    return true;
  }

  void check_promise(Index rows, Index row_bytes) const {
    check_fits_in_memory(static_cast<double>(rows) * static_cast<double>(row_bytes),
                         fmt::format("{}: the {} rows that its header promises", data_.name, rows),
                         "if the file is corrupt, download it again; otherwise give one with fewer rows");
  }

  void read_samples(ArrayReader& reader, RowKind kind) {
    check_dim(reader.layout().row_size(), fmt::format("{}, with one sample a row", data_.name));
    data_.columns = columns_of(reader.layout());
    read_rows(reader, kind, data_, monitor_);
    if (data_.is_images() && !data_.missing_rows.empty()) {
      refuse(fmt::format("{} is missing, but an image needs every pixel; fill it in, or remove the row", first_gap_));
    }
    data_.source = reader.finish();
    if (data_.count == 0) refuse("every row has a missing value; leave out the emptiest columns with --drop");
  }

  void finish_images() {
    data_.columns = {};
    data_.asked_to_transpose = options_.transpose;
    if (options_.transpose.value_or(is_emnist_)) transpose_images(data_);
    if (named_like_emnist_ && !is_emnist_ && !options_.transpose) {
      warn(monitor_, fmt::format("{}: is not one of EMNIST's own files, so its images are taken as upright; give "
                                 "--transpose if they lie on their side as in those, or else --no-transpose",
                                 data_.name));
    }
    warn_of_scale(data_, monitor_);
  }

  RecordFields record(bool is_download) const {
    RecordFields fields = record_of("data", "", options_.file);
    std::erase_if(fields, [](const auto& field) {
      return field.first == "data" || field.first == "standardize" || field.first == "noise";
    });
    fields.emplace_back("split", is_download && !split_.empty() ? RecordValue(split_) : RecordValue());
    fields.emplace_back("transpose", data_.transposed);
    return fields;
  }

  const DatasetOptions& options_;
  const Columns* fitted_;
  const Monitor& monitor_;
  ReadOptions read_options_;
  Dataset::Parts data_;
  bool named_like_emnist_ = false;
  bool is_emnist_ = false;
  std::string split_;      ///< As the file's name says, or empty.
  std::string first_gap_;  ///< The place of the first missing value.
};

}  // namespace

Dataset Dataset::read(const std::filesystem::path& path, const DatasetOptions& options, const Monitor& monitor) {
  return DatasetReader(options, nullptr, monitor).read(path);
}

Dataset Dataset::read_test(const std::filesystem::path& path, DatasetOptions options, const Monitor& monitor) const {
  options.test = true;
  options.file.columns.clear();
  options.file.drop.clear();
  return read_for(path, options, parts_->columns, monitor);
}

Dataset read_for(const std::filesystem::path& path, const DatasetOptions& options, const Columns& columns,
                 const Monitor& monitor) {
  return conform(DatasetReader(options, &columns, monitor).read(path), columns);
}

}  // namespace haarflow
