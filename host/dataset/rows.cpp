#include "host/dataset/rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "host/core/monitor.hpp"
#include "host/dataset/images.hpp"
#include "host/dataset/spool.hpp"
#include "host/io/columns.hpp"
#include "host/io/text_cells.hpp"

namespace haarflow {
namespace {

using namespace std::string_view_literals;

constexpr Index kPieceValues = 1 << 14;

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
  explicit Pieces(ArrayReader& reader) : reader_(reader), room_(kPieceValues) { advance(); }

  /// Empty at the end.
  std::span<const double> current() const { return std::span(room_).first(count_); }
  void advance() { count_ = reader_.read(room_); }

 private:
  ArrayReader& reader_;
  std::vector<double> room_;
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

}  // namespace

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
      warn(monitor,
           fmt::format(
               "{}: starts like images of bytes, but row {}, {} is {}, so it is read as {}", data.name, place / dim + 1,
               describe_column(layout.columns.empty() ? place % dim : layout.columns[place % dim], layout.column_names),
               pieces.current()[*other], kind == RowKind::kBytesOrTable ? "a table" : "floats, not divided by 255"));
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

void read_byte_images(StoredArrayReader& bytes, Dataset::Parts& data) {
  Spool<std::uint8_t> pixels(data.name);
  std::vector<std::uint8_t> piece(1 << 16);
  while (const Index count = bytes.read_stored({reinterpret_cast<char*>(piece.data()), piece.size()})) {
    pixels.append(std::span(piece).first(count));
  }
  data.values = std::move(pixels).to_vector();
  count_rows(data, kImageDim);
}

void drop_labels(Dataset::Parts& images, const Columns& columns, const Monitor& monitor) {
  const Index dim = images.dim;
  if (dim == kImageDim) {
    for (const Index place : {columns.places[0], columns.places.back()}) {
      if (!names_labels(columns, place)) continue;
      refuse_data(images.name,
                  fmt::format("has 783 pixels beside its label in {}, but an image has 784; check the file",
                              describe_column(place, columns.names)));
    }
    return;
  }
  const auto drop = [&](auto& values) {
    const bool last = names_labels(columns, columns.places.back());
    // A corner of the image is nearly always blank, and labels seldom all are.
    if (!last && !names_labels(columns, columns.places[0]) && is_blank(values, 0, dim) &&
        !is_blank(values, dim - 1, dim)) {
      warn(monitor, fmt::format("{}: the first column is taken as the label, though it is all 0 and the last is not; "
                                "if the label is last, give --drop {}",
                                images.name, columns.places.back() + 1));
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

}  // namespace haarflow
