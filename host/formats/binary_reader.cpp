#include "host/formats/binary.hpp"

namespace haarflow {
namespace {

constexpr Index kChunkBytes = 1 << 16;
/// A Fortran-order file is read in bands of rows of about this size, with one read for each column of a band.
constexpr Index kBandBytes = 8 << 20;
/// With rows so long that a band would have fewer, those reads would be tiny, and the band is the whole array.
constexpr Index kMinBandRows = 64;

ArrayLayout layout_of(const BinaryHeader& header) {
  const bool is_unsigned = header.type.kind == NumberType::Kind::kUnsigned;
  return {.shape = header.shape,
          .is_complex = header.is_complex,
          .is_whole = is_unsigned || header.type.kind == NumberType::Kind::kSigned,
          .is_unsigned_bytes = is_unsigned && header.type.bytes == 1};
}

void refuse_text_options(const std::string& name, const ReadOptions& options) {
  if (!options.delimiter && !options.decimal && !options.header) return;
  reject("{}: is not text, so ⟨delimiter⟩, ⟨decimal⟩, ⟨header⟩ and ⟨no_header⟩ do not apply; leave them out", name);
}

class BinaryReader final : public StoredArrayReader {
 public:
  BinaryReader(std::unique_ptr<ByteStream> stream, const BinaryHeader& header)
      : stream_(std::move(stream)),
        type_(header.type),
        layout_(layout_of(header)),
        parts_(header.is_complex ? 2 : 1),
        value_bytes_(parts_ * type_.bytes),
        start_(stream_->offset()),
        total_bytes_(promised_bytes()),
        // With one axis longer than 1, the two orders are the same.
        transposed_(header.fortran_order && std::ranges::max(header.shape) * value_bytes_ < total_bytes_) {
    if (const std::optional<Index> size = stream_->size()) {
      if (*size - start_ < total_bytes_) refuse_short(*size - start_);
      if (*size - start_ > total_bytes_) refuse_trailing();
    }
  }

  const std::string& name() const override { return stream_->file().name(); }
  const ArrayLayout& layout() const override { return layout_; }
  double rounding() const override { return type_.rounding(); }

  Index read(std::span<double> values) override {
    const Index wanted = std::min(std::ssize(values) / parts_, (total_bytes_ - done_bytes_) / value_bytes_);
    for (Index first = 0; first < wanted;) {
      const Index count = std::min(wanted - first, kChunkBytes / value_bytes_);
      chunk_.resize(count * value_bytes_);
      fill(chunk_);
      type_.decode(chunk_.data(), values.subspan(first * parts_, count * parts_));
      first += count;
    }
    report_rows();
    return wanted * parts_;
  }

  Index read_stored(std::span<char> bytes) override {
    const Index wanted = std::min(std::ssize(bytes) / value_bytes_ * value_bytes_, total_bytes_ - done_bytes_);
    fill(bytes.first(wanted));
    report_rows();
    return wanted;
  }

  SourceFile finish() override {
    // The size of a file was checked at the start. For gzip, looking past the end also checks the last CRC.
    if (!stream_->size() && !stream_->peek(1).empty()) refuse_trailing();
    return stream_->file().finish();
  }

 private:
  Index promised_bytes() const {
    const StoredFile& file = stream_->file();
    if (layout_.shape.empty()) file.refuse("holds a single number, with no axes; save an array");
    if (std::ranges::min(layout_.shape) == 0) {
      file.refuse("holds no values: its shape is {}; check how it was made", layout_.describe_shape());
    }
    Index bytes = value_bytes_;
    for (const Index size : layout_.shape) {
      if (size > std::numeric_limits<Index>::max() / bytes) {
        file.refuse("its header promises shape {}, which is more than any file holds; the file is corrupt",
                    layout_.describe_shape());
      }
      bytes *= size;
    }
    return bytes;
  }

  [[noreturn]] void refuse_short(Index held) const {
    stream_->file().refuse(
        "is cut short: its header promises shape {}, or {} bytes of values, but it holds {}; download or copy it again",
        layout_.describe_shape(), total_bytes_, held);
  }

  [[noreturn]] void refuse_trailing() const {
    stream_->file().refuse("has trailing data after its array of shape {}; save one array in each file",
                           layout_.describe_shape());
  }

  void take(std::span<char> bytes) {
    if (stream_->read(bytes) < std::ssize(bytes)) refuse_short(stream_->offset() - start_);
  }

  void fill(std::span<char> bytes) {
    if (transposed_) {
      gather(bytes);
    } else {
      take(bytes);
    }
    done_bytes_ += std::ssize(bytes);
  }

  void report_rows() { stream_->report_rows(done_bytes_ / value_bytes_ / layout_.row_size(), layout_.shape[0]); }

  /// Copies the next values, in row-major order, out of the bands of a Fortran-order array.
  void gather(std::span<char> bytes) {
    const std::vector<Index>& shape = layout_.shape;
    if (place_.empty()) {
      place_.resize(shape.size());
      for (Index stride = 1; const Index size : std::span(shape).subspan(1)) {
        strides_.push_back(stride);
        stride *= size;
      }
    }
    for (Index filled = 0; filled < std::ssize(bytes); filled += value_bytes_) {
      if (place_[0] == band_first_ + band_rows_) load_band();
      const Index stored = column_ * band_rows_ + place_[0] - band_first_;
      std::memcpy(&bytes[filled], &band_[stored * value_bytes_], value_bytes_);
      // Count on, the last axis fastest, and keep the Fortran index of the column in step.
      std::size_t axis = shape.size() - 1;
      for (; axis > 0 && place_[axis] + 1 == shape[axis]; --axis) {
        column_ -= place_[axis] * strides_[axis - 1];
        place_[axis] = 0;
      }
      ++place_[axis];
      if (axis > 0) column_ += strides_[axis - 1];
    }
  }

  void load_band() {
    const Index rows = layout_.shape[0];
    const Index row_bytes = total_bytes_ / rows;
    if (!stream_->size() || kBandBytes / row_bytes < kMinBandRows) return load_whole();
    band_first_ = place_[0];
    band_rows_ = std::min(kBandBytes / row_bytes, rows - band_first_);
    band_.resize(band_rows_ * row_bytes);
    const Index run = band_rows_ * value_bytes_;
    for (Index column = 0; column < row_bytes / value_bytes_; ++column) {
      stream_->file().read_at(start_ + (column * rows + band_first_) * value_bytes_,
                              std::span(band_).subspan(column * run, run));
    }
  }

  /// Grows with the bytes that arrive, since nothing has confirmed the header of a gzip stream or a pipe.
  void load_whole() {
    // While the vector grows, the old bytes and the new room exist together.
    check_fits_in_memory(2.0 * total_bytes_, fmt::format("{}: putting its Fortran-order array in row order", name()),
                         "save it in C order, or give it as an uncompressed file");
    while (std::ssize(band_) < total_bytes_) {
      const Index size = std::ssize(band_);
      const Index step = std::min(total_bytes_ - size, std::clamp(size, kChunkBytes, kBandBytes));
      band_.resize(size + step);
      take(std::span(band_).subspan(size));
      stream_->report_rows(0, layout_.shape[0]);
    }
    band_rows_ = layout_.shape[0];
  }

  std::unique_ptr<ByteStream> stream_;
  NumberType type_;
  ArrayLayout layout_;
  Index parts_;
  Index value_bytes_;
  Index start_;  ///< The offset of the first value.
  Index total_bytes_;
  bool transposed_;
  Index done_bytes_ = 0;
  std::vector<char> chunk_;

  // For Fortran order. A column is one place in all the axes but the first.
  std::vector<char> band_;  ///< (columns, band_rows_).
  Index band_first_ = 0;
  Index band_rows_ = 0;
  std::vector<Index> place_;    ///< Of the next value, on each axis.
  std::vector<Index> strides_;  ///< Of each axis but the first, in columns.
  Index column_ = 0;
};

/// What numpy.save writes before the values, so that an array has the SHA-256 of its file.
std::string numpy_preamble(const ArrayView& view) {
  const std::string dict = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", view.type,
                                       fmt::join(view.shape, ", "), view.shape.size() == 1 ? "," : "");
  constexpr Index kFixed = 10;  // The magic number, the version and the length.
  const Index with_growth = kFixed + std::ssize(dict) + 21 - std::ssize(fmt::to_string(view.shape[0])) + 1;
  const Index size = (with_growth / 64 + 1) * 64 - kFixed;
  return std::string(kNpyMagic) + '\1' + '\0' + static_cast<char>(size % 256) + static_cast<char>(size / 256) +
         fmt::format("{:<{}}\n", dict, size - 1);
}

/// Walks the caller's strides in row-major order.
class MemoryReader final : public StoredArrayReader {
 public:
  MemoryReader(const Source& source, const Monitor& monitor)
      : view_(*source.view),
        name_(printable(source.path.string())),
        monitor_(monitor),
        strides_(view_.strides),
        place_(view_.shape.size()) {
    header_.shape = view_.shape;
    const auto require = [&](bool holds, std::string_view fault) {
      if (!holds)
        reject("{} has shape ({}) and type {}, but {}", name_, fmt::join(view_.shape, ", "), quote(view_.type), fault);
    };
    require(parse_type(view_.type, header_), "must hold real or complex numbers");
    require(!place_.empty() && std::ranges::min(view_.shape) > 0 && view_.data != nullptr,
            "must be an array with values");
    require(strides_.empty() || strides_.size() == place_.size(), "needs a stride for each axis");
    layout_ = layout_of(header_);
    require(view_.names.empty() || std::ssize(view_.names) == layout_.row_size(), "needs a name for each column");
    value_bytes_ = (header_.is_complex ? 2 : 1) * Index{header_.type.bytes};
    strides_.resize(place_.size());
    for (Index axis = std::ssize(place_), stride = value_bytes_; view_.strides.empty() && axis-- > 0;
         stride *= view_.shape[axis])
      strides_[axis] = stride;
    digest_.add(std::as_bytes(std::span<const char>(numpy_preamble(view_))));
  }

  const std::string& name() const override { return name_; }
  const ArrayLayout& layout() const override { return layout_; }
  double rounding() const override { return header_.type.rounding(); }
  SourceFile finish() override { return {name_, digest_.finish(), done_bytes_}; }

  Index read(std::span<double> values) override {
    chunk_.resize(values.size() * header_.type.bytes);
    const Index count = read_stored(chunk_) / header_.type.bytes;
    header_.type.decode(chunk_.data(), values.first(count));
    return count;
  }

  Index read_stored(std::span<char> bytes) override {
    const std::vector<Index>& shape = view_.shape;
    const Index wanted = std::min(std::ssize(bytes) / value_bytes_ * value_bytes_,
                                  shape[0] * layout_.row_size() * value_bytes_ - done_bytes_);
    for (Index filled = 0, run = 0; filled < wanted; filled += run * value_bytes_) {
      run = std::min(shape.back() - place_.back(), (wanted - filled) / value_bytes_);
      const char* from = static_cast<const char*>(view_.data) +
                         std::inner_product(place_.begin(), place_.end(), strides_.begin(), Index{0});
      const Index piece = strides_.back() == value_bytes_ ? run : 1;
      for (Index k = 0; k < run; k += piece)
        std::memcpy(&bytes[filled + k * value_bytes_], from + k * strides_.back(), piece * value_bytes_);
      place_.back() += run;
      for (std::size_t axis = shape.size() - 1; axis > 0 && place_[axis] == shape[axis]; ++place_[--axis])
        place_[axis] = 0;
    }
    digest_.add(std::as_bytes(bytes.first(wanted)));
    done_bytes_ += wanted;
    report(monitor_, {"rows", place_[0], shape[0]});
    return wanted;
  }

 private:
  const ArrayView& view_;
  std::string name_;
  const Monitor& monitor_;
  std::vector<Index> strides_;
  std::vector<Index> place_;  ///< Of the next value, on each axis.
  BinaryHeader header_;
  ArrayLayout layout_;
  Index value_bytes_ = 0;
  Index done_bytes_ = 0;
  std::vector<char> chunk_;
  Sha256 digest_;
};

}  // namespace

std::unique_ptr<StoredArrayReader> make_binary_reader(std::unique_ptr<ByteStream> stream, FileFormat format,
                                                      const ReadOptions& options) {
  const BinaryHeader header = format == FileFormat::kNpy ? read_npy_header(*stream) : read_idx_header(*stream);
  refuse_text_options(stream->file().name(), options);
  return std::make_unique<BinaryReader>(std::move(stream), header);
}

std::unique_ptr<StoredArrayReader> make_memory_reader(const Source& source, const ReadOptions& options,
                                                      const Monitor& monitor) {
  refuse_text_options(source.path.string(), options);
  return std::make_unique<MemoryReader>(source, monitor);
}

}  // namespace haarflow
