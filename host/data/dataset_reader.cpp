#include "host/data/dataset.hpp"
#include "host/data/inputs.hpp"
#include "host/data/spool.hpp"
#include "host/formats/zip.hpp"

namespace haarflow {
namespace {

using namespace std::string_view_literals;

constexpr Index kPieceValues = 1 << 14;

/// What rows of 784 pixels, or of a label and 784 pixels, may become.
enum class RowKind {
  kTable,
  kBytesOrTable,   ///< Images if every value is a whole number from 0 to 255.
  kBytesOrFloats,  ///< Images in any case.
  kFloats,
};

/// Overwrites `bytes`, and returns the place of the first value that is not a byte, if there is one.
std::optional<Index> to_bytes(std::span<const double> values, std::vector<std::uint8_t>& bytes) {
  bytes.resize(values.size());
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (!(values[i] >= 0 && values[i] <= 255)) return i;
    bytes[i] = static_cast<std::uint8_t>(values[i]);
    if (bytes[i] != values[i]) return i;
  }
  return std::nullopt;
}

/// Holds a piece of the file as doubles.
class Pieces {
 public:
  explicit Pieces(ArrayReader& reader) : reader_(reader), piece_(kPieceValues) { advance(); }

  /// Empty at the end.
  std::span<const double> current() const { return std::span(piece_).first(count_); }
  void advance() { count_ = reader_.read(piece_); }

 private:
  ArrayReader& reader_;
  std::vector<double> piece_;
  Index count_ = 0;
};

/// The bytes so far as they were in the file, and then the rest of it.
template <class T>
std::vector<T> widen(Spool<std::uint8_t>& bytes, Pieces& pieces, const std::string& name) {
  Spool<T> values(name);
  std::vector<T> piece;
  bytes.drain([&](std::span<const std::uint8_t> block) {
    piece.assign(block.begin(), block.end());
    values.append(piece);
  });
  for (; !pieces.current().empty(); pieces.advance()) {
    if constexpr (std::is_same_v<T, double>) {
      values.append(pieces.current());
    } else {
      piece.clear();
      for (const double value : pieces.current())
        piece.push_back(to_pixel(value, values.size() + std::ssize(piece), name));
      values.append(piece);
    }
  }
  return std::move(values).to_vector();
}

void count_rows(Dataset::Parts& data, Index dim) {
  data.dim = dim;
  data.count = std::visit([](const auto& values) { return std::ssize(values); }, data.values) / dim;
}

bool names_labels(const Columns& columns, Index place) {
  constexpr std::array kNames = {"class"sv, "digit"sv, "label"sv, "labels"sv, "target"sv, "y"sv};
  return !columns.names.empty() && std::ranges::count(kNames, lower_case(columns.names[place])) > 0;
}

template <class T>
bool is_blank(const std::vector<T>& values, Index column, Index dim) {
  for (Index at = column; at < std::ssize(values); at += dim) {
    if (values[at] != 0) return false;
  }
  return true;
}

Columns columns_of(const ArrayLayout& layout) { return {layout.columns, layout.column_names, layout.width}; }

/// The axes after the first, less those of size 1.
std::vector<Index> row_axes(const ArrayLayout& layout) {
  std::vector<Index> axes(layout.shape.begin() + 1, layout.shape.end());
  std::erase(axes, 1);
  return axes;
}

/// Leaves 784 pixels of rows of text that may also have a label, first or last. `columns` says where they came from.
void drop_labels(Dataset::Parts& images, const Columns& columns, const Monitor& monitor) {
  const Index dim = images.dim;
  if (dim == kImageDim) {
    for (const Index place : {columns.places[0], columns.places.back()}) {
      if (!names_labels(columns, place)) continue;
      reject("{}: has 783 pixels beside its label in {}, but an image has 784; check the file", images.name,
             describe_column(place, columns.names));
    }
    return;
  }
  const auto drop = [&](auto& values) {
    const bool last = names_labels(columns, columns.places.back());
    // A corner of the image is nearly always blank, and labels seldom all are.
    if (!last && !names_labels(columns, columns.places[0]) && is_blank(values, 0, dim) &&
        !is_blank(values, dim - 1, dim)) {
      warn(monitor,
           "{}: the first column is taken as the label, though it is all 0 and the last is not; if the label is last, "
           "give ⟨drop⟩ {}",
           images.name, columns.places.back() + 1);
    }
    for (Index row = last ? 1 : 0; row < images.count; ++row) {
      const auto pixels = values.begin() + row * dim + (last ? 0 : 1);
      std::copy(pixels, pixels + kImageDim, values.begin() + row * kImageDim);
    }
    values.resize(images.count * kImageDim);
  };
  std::visit(drop, images.values);
  images.dim = kImageDim;
}

/// This and read_rows() set `values`, `dim` and `count`, and read to the end. Images keep any label.
void read_byte_images(StoredArrayReader& bytes, Dataset::Parts& data) {
  Spool<std::uint8_t> pixels(data.name);
  std::vector<std::uint8_t> piece(1 << 16);
  while (const Index count = bytes.read_stored({reinterpret_cast<char*>(piece.data()), piece.size()})) {
    pixels.append(std::span(piece).first(count));
  }
  data.values = std::move(pixels).to_vector();
  count_rows(data, kImageDim);
}

void read_rows(ArrayReader& samples, RowKind kind, Dataset::Parts& data, const Monitor& monitor) {
  const ArrayLayout& layout = samples.layout();
  const Index dim = layout.row_size();
  Pieces pieces(samples);
  Spool<std::uint8_t> bytes(data.name);
  bool all_bytes = kind == RowKind::kBytesOrTable || kind == RowKind::kBytesOrFloats;
  for (std::vector<std::uint8_t> piece; all_bytes && !pieces.current().empty();) {
    const std::optional<Index> other = to_bytes(pieces.current(), piece);
    all_bytes = !other;
    if (!other) {
      bytes.append(piece);
      pieces.advance();
    } else if (const Index place = bytes.size() + *other; place >= dim) {
      warn(monitor, "{}: starts like images of bytes, but row {}, {} is {}, so it is read as {}", data.name,
           place / dim + 1,
           describe_column(layout.columns.empty() ? place % dim : layout.columns[place % dim], layout.column_names),
           pieces.current()[*other], kind == RowKind::kBytesOrTable ? "a table" : "floats, not divided by 255");
    }
  }
  if (all_bytes) {
    data.values = std::move(bytes).to_vector();
  } else if (kind == RowKind::kTable || kind == RowKind::kBytesOrTable) {
    data.values = widen<double>(bytes, pieces, data.name);
  } else {
    data.values = widen<float>(bytes, pieces, data.name);
  }
  count_rows(data, dim);
}

/// Warns of floats that look like bytes, and of bytes that look like floats.
void warn_of_scale(const Dataset::Parts& images, const Monitor& monitor) {
  constexpr float kFarAboveOne = 16;  // Standardised pixels and a flow's samples stay below it.
  if (const auto* floats = std::get_if<std::vector<float>>(&images.values)) {
    const float largest = std::ranges::max(*floats);
    if (largest < kFarAboveOne) return;
    warn(monitor,
         "{}: its pixels reach {} and are taken as they are, but the noise and the pictures assume 0 to 1; if they run "
         "from 0 to 255, divide them by 255 or save them as bytes",
         images.name, largest);
  } else if (std::ranges::all_of(std::get<std::vector<std::uint8_t>>(images.values),
                                 [](auto byte) { return byte <= 1; })) {
    warn(monitor,
         "{}: no pixel is above 1, and whole numbers count as 255ths, so the images are all but black; multiply them "
         "by 255, or save them as floats",
         images.name);
  }
}

/// Decides whether a file holds images or a table, and which way up the images are. One use reads one file.
class DatasetReader {
 public:
  /// `fitted` is null, or what a flow was fitted to.
  DatasetReader(const DatasetOptions& options, const Columns* fitted, const Monitor& monitor)
      : options_(options), fitted_(fitted), monitor_(monitor), read_options_(check_file_options(options.file)) {
    if (options.file.standardize || options.file.noise != 0) {
      reject(
          "a flow scales its data itself and adds its own noise; leave standardize and noise out of the options for "
          "its file");
    }
    read_options_.may_be_one_column = read_options_.decimal == ',';
    read_options_.samples = true;
    read_options_.lists_rows = true;
    if (!wants_table()) return;
    read_options_.narrow = [this](const ArrayLayout& layout) { return needed_columns(layout); };
    read_options_.known_names = fitted->names;
  }

  Dataset read(const Source& source) {
    bool is_download = false;
    if (source.view) {
      std::unique_ptr<StoredArrayReader> array = make_memory_reader(source, read_options_, monitor_);
      data_.name = array->name();
      const bool is_frame = !source.view->names.empty() || !source.view->labels.empty();
      is_frame ? read_table(make_array_table(std::move(array), &*source.view)) : read_array(std::move(array));
    } else {
      is_download = read_file(source.path);
    }
    if (data_.is_images()) {
      finish_images();
    } else if (options_.transpose == true) {
      reject("{}: is a table, so ⟨transpose⟩, which turns images, does not apply; leave it out", data_.name);
    }
    data_.options = joined({values_of(options_.file, {"standardize", "noise"}),
                            {{"split", is_download && !split_.empty() ? RecordValue(split_) : RecordValue()},
                             {"transpose", data_.transposed}}});
    return Dataset(std::make_shared<Dataset::Parts>(std::move(data_)));
  }

 private:
  static constexpr std::string_view kMatlab = "MATLAB ";

  /// Returns whether it is from a download.
  bool read_file(const std::filesystem::path& path) {
    const std::optional<ImagesFile> found = find_images(path, options_);
    const std::filesystem::path& file = found ? found->path : path;
    auto stream = found && !found->member.empty()
                      ? std::make_unique<ByteStream>(open_zip_member(file, found->member), monitor_)
                      : open_stream(file, monitor_);
    data_.name = stream->file().name();
    if (stream->peek(kMatlab.size()) == kMatlab) {
      reject(
          "{}: is a MATLAB .mat file, which haarflow does not read; save the numbers as CSV or .npy, or for EMNIST, {}",
          data_.name, kWhereToGetEmnist);
    }
    const FileFormat format = detect_format(*stream);
    identify(found && !found->member.empty() ? std::filesystem::path(found->member) : file, *stream, format);
    if (format == FileFormat::kText) {
      read_table(make_text_table(std::move(stream), read_options_));
    } else {
      std::unique_ptr<StoredArrayReader> array = make_binary_reader(std::move(stream), format, read_options_);
      if (const std::vector<Index>& shape = array->layout().shape; format == FileFormat::kIdx && shape.size() == 1) {
        reject("{}: holds {} labels, not images; give the file with images-idx3 in its name", data_.name, shape[0]);
      }
      read_array(std::move(array));
    }
    return found.has_value();
  }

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
      warn(monitor_, "{}: is read though ⟨split⟩ is {}, which only chooses among the files of an EMNIST download",
           data_.name, quote(options_.split));
    }
  }

  std::vector<WantedColumn> needed_columns(const ArrayLayout& layout) const {
    std::vector<WantedColumn> wanted;
    for (const Index found : match_columns(columns_of(layout), *fitted_, data_.name)) {
      const Index place = fitted_->places[wanted.size()];
      wanted.push_back({layout.columns[found], text_columns_.contains(layout.columns[found]) && fitted_->is_text(place)
                                                   ? fitted_->levels.at(place)
                                                   : std::vector<std::string>()});
    }
    std::ranges::sort(wanted, {}, &WantedColumn::column);
    return wanted;
  }

  /// Gives a table's categories the order of their labels.
  void name_levels(const TableReader& reader) {
    for (Index j = 0; j < data_.dim; ++j) {
      const Index place = data_.columns.places[j];
      if (const Column& column = reader.column(place); column.kind == ColumnKind::kBoolean && read_options_.level) {
        data_.columns.levels[place].assign(column.truths.begin(), column.truths.end());
      }
      if (!codes_.contains(place)) continue;
      std::vector<std::string>& labels = data_.columns.levels[place];
      std::vector<double> ranks(codes_[place].size());
      for (const auto& [label, code] : codes_[place]) {
        ranks[code] = static_cast<double>(labels.size());
        labels.push_back(label);
      }
      auto& values = std::get<std::vector<double>>(data_.values);
      for (Index at = j; at < std::ssize(values); at += data_.dim) values[at] = ranks[static_cast<Index>(values[at])];
    }
  }

  void read_table(std::unique_ptr<Table> table) {
    // Text beside about 784 columns labels images.
    const bool may_be_images = table->layout.width >= kImageDim && table->layout.width < kImageDim + 8;
    if (wants_table() ? !fitted_->levels.empty()
                      : options_.categories && !options_.file.as_release_0_1 && !may_be_images) {
      for (const Index place : indices_below(wants_table() ? table->layout.width : 0)) {
        if (table->delimiter || table->labels.contains(place)) text_columns_.insert(place);
      }
      read_options_.gaps_are_levels = true;
      read_options_.level = [this](Index column, std::string_view label) {
        auto& codes = codes_[column];
        const auto found = codes.find(label);
        return static_cast<double>(
            (found != codes.end() ? found : codes.emplace(label, std::ssize(codes)).first)->second);
      };
    }
    const std::unique_ptr<TableReader> reader = make_table_reader(std::move(table), read_options_, monitor_);
    read_samples(*reader, [&] { return kind_of_rows(*reader); });
    data_.is_images() ? drop_labels(data_, data_.columns, monitor_) : name_levels(*reader);
  }

  RowKind kind_of_rows(const ArrayReader& reader) const {
    const std::vector<Index>& columns = reader.layout().columns;
    const Index dim = std::ssize(columns);
    // A label is not guessed among columns that the user chose, or between which one was left out.
    const bool is_unbroken = columns.back() - columns[0] + 1 == dim;
    const bool has_label = dim == kImageDim + 1 && options_.file.columns.empty() && is_unbroken;
    const bool may_be_images = !wants_table() && (has_label || (dim == kImageDim && is_unbroken));
    if (is_emnist_ && !may_be_images && !wants_table()) {
      reject("{}: is named as EMNIST's CSV, but {} of its columns are read, not a label and 784 pixels; {}", data_.name,
             dim, chooses_columns() ? "leave out ⟨columns⟩ and ⟨drop⟩" : "download it again, or rename it");
    }
    if (!may_be_images) return RowKind::kTable;
    return is_emnist_ || wants_images() ? RowKind::kBytesOrFloats : RowKind::kBytesOrTable;
  }

  void read_array(std::unique_ptr<StoredArrayReader> array) {
    const ArrayLayout& layout = array->layout();
    const bool has_image_axes = check_shape(layout);
    const bool is_whole = layout.is_whole;
    RowKind kind = RowKind::kTable;
    if (has_image_axes || (layout.row_size() == kImageDim && !chooses_columns() && !wants_table())) {
      if (is_whole) kind = RowKind::kBytesOrTable;
      if (has_image_axes || wants_images()) kind = is_whole ? RowKind::kBytesOrFloats : RowKind::kFloats;
    }
    if (kind == RowKind::kTable || !layout.is_unsigned_bytes) {
      const Index rows = layout.shape[0];
      const std::unique_ptr<TableReader> reader =
          make_table_reader(make_array_table(std::move(array)), read_options_, monitor_);
      const Index value_bytes = kind == RowKind::kTable ? sizeof(double) : kind == RowKind::kFloats ? sizeof(float) : 1;
      check_promise(rows, reader->layout().row_size() * value_bytes);
      return read_samples(*reader, [&] { return kind; });
    }
    check_promise(layout.shape[0], kImageDim);
    read_byte_images(*array, data_);
    data_.source = array->finish();
  }

  /// Returns whether the array has the axes of images.
  bool check_shape(const ArrayLayout& layout) const {
    if (layout.is_complex)
      reject("{}: holds complex numbers, but a flow's data is real; save the parts as columns", data_.name);
    const std::vector<Index> axes = row_axes(layout);
    if (axes.size() < 2) return false;
    if (axes != std::vector{kImageSide, kImageSide}) {
      reject(
          "{}: has shape {}, but the network for images takes grey ones of 28 x 28; resize them, or to fit them as a "
          "table, save them as floats of shape ({}, {})",
          data_.name, layout.describe_shape(), layout.shape[0], layout.row_size());
    }
    if (chooses_columns()) reject("{}: holds images, so ⟨columns⟩ and ⟨drop⟩ do not apply; leave them out", data_.name);
    if (wants_table()) reject("{}: holds images, but the flow was fitted to a table; give such a table", data_.name);
    return true;
  }

  void check_promise(Index rows, Index row_bytes) const {
    check_fits_in_memory(static_cast<double>(rows) * static_cast<double>(row_bytes),
                         fmt::format("{}: the {} rows that its header promises", data_.name, rows),
                         "if the file is corrupt, download it again; otherwise give one with fewer rows");
  }

  void read_samples(TableReader& reader, const std::function<RowKind()>& kind) {
    const std::string what = fmt::format("{}, with one sample a row", data_.name);
    do {
      if (reader.layout().row_size() > kMaxDim) check_dim(reader.layout().row_size(), what);
      data_.columns = columns_of(reader.layout());
      read_rows(reader, kind(), data_, monitor_);
    } while (reader.restart() && (codes_.clear(), true));
    if (data_.is_images() && !reader.first_gap().empty()) {
      reject("{}: {} is missing, but an image needs every pixel; fill it in, or remove the row", data_.name,
             reader.first_gap());
    }
    data_.missing_rows = reader.rows_left_out();
    if (const std::vector<Index>& features = reader.features();
        std::ssize(features) < data_.dim && !data_.is_images()) {
      data_ =
          Dataset::Parts(select_columns(Dataset(std::make_shared<Dataset::Parts>(std::move(data_))), features).parts());
    }
    data_.source = reader.finish();
    if (data_.count == 0)
      reject("{}: every row has a missing value; leave out the emptiest columns with ⟨drop⟩", data_.name);
  }

  void finish_images() {
    data_.columns = {};
    data_.asked_to_transpose = options_.transpose;
    if (options_.transpose.value_or(is_emnist_)) transpose_images(data_);
    if (named_like_emnist_ && !is_emnist_ && !options_.transpose) {
      warn(monitor_,
           "{}: is not one of EMNIST's own files, so its images are taken as upright; give ⟨transpose⟩ if they lie on "
           "their side as in those, or else ⟨no_transpose⟩",
           data_.name);
    }
    warn_of_scale(data_, monitor_);
  }

  const DatasetOptions& options_;
  const Columns* fitted_;
  const Monitor& monitor_;
  ReadOptions read_options_;
  Dataset::Parts data_;
  std::set<Index> text_columns_;                                      ///< Those that can hold a flow's labels.
  std::map<Index, std::map<std::string, Index, std::less<>>> codes_;  ///< Of each category's labels, as they are met.
  bool named_like_emnist_ = false;
  bool is_emnist_ = false;
  std::string split_;  ///< As the file's name says, or empty.
};

}  // namespace

Dataset Dataset::read(const Source& source, const DatasetOptions& options, const Monitor& monitor) {
  return DatasetReader(options, nullptr, monitor).read(source);
}

Dataset Dataset::read_test(const Source& source, DatasetOptions options, const Monitor& monitor) const {
  options.test = true;
  options.file.columns.clear();
  options.file.drop.clear();
  return read_for(source, options, parts_->columns, monitor);
}

Dataset read_for(const Source& source, const DatasetOptions& options, const Columns& columns, const Monitor& monitor) {
  return conform(DatasetReader(options, &columns, monitor).read(source), columns);
}

}  // namespace haarflow
