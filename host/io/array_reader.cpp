#include "host/io/array_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "host/core/limits.hpp"
#include "host/io/binary_reader.hpp"
#include "host/io/byte_stream.hpp"
#include "host/io/file_format.hpp"
#include "host/io/sample_reader.hpp"
#include "host/io/text_reader.hpp"

namespace haarflow {

Index ArrayLayout::row_size() const {
  return std::accumulate(shape.begin() + 1, shape.end(), Index{1}, std::multiplies());
}

std::string ArrayLayout::describe_shape() const {
  if (shape[0] == kUnknownRows) return fmt::format("(rows of text, {})", shape[1]);
  return fmt::format("({})", fmt::join(shape, ", "));
}

std::unique_ptr<ArrayReader> open_array(const std::filesystem::path& path, const Monitor& monitor,
                                        const ReadOptions& options) {
  auto stream = std::make_unique<ByteStream>(path, monitor);
  const FileFormat format = detect_format(*stream);
  if (format == FileFormat::kText) return make_text_reader(std::move(stream), options);
  const BinaryHeader header = format == FileFormat::kNpy ? read_npy_header(*stream) : read_idx_header(*stream);
  refuse_text_options(*stream, options);
  if (options.samples) return make_sample_reader(make_binary_reader(std::move(stream), header), options, monitor);
  if (!options.columns.empty() || !options.drop.empty()) {
    stream->file().refuse("is not text, so --columns and --drop apply to it only with --data; leave them out");
  }
  return make_binary_reader(std::move(stream), header);
}

template <class T>
std::vector<T> read_all(ArrayReader& reader) {
  constexpr Index kStep = 1 << 14;
  const auto check_room = [&](double count) {
    check_fits_in_memory(count * sizeof(T), fmt::format("{}: its values", reader.name()), "split the file");
  };
  const ArrayLayout& layout = reader.layout();
  const bool counted = layout.shape[0] != kUnknownRows;
  const Index promised = counted ? layout.shape[0] * layout.row_size() : 0;
  check_room(promised);

  std::vector<T> values;
  for (Index arrived = kStep; arrived == kStep;) {
    const Index size = std::ssize(values);
    if (values.size() + kStep > values.capacity()) {
      const Index capacity = kStep + (counted ? std::min(2 * size, promised) : 2 * size);
      check_room(capacity);
      values.reserve(capacity);
    }
    values.resize(size + kStep);
    arrived = reader.read(std::span(reinterpret_cast<double*>(&values[size]), kStep * kParts<T>)) / kParts<T>;
    values.resize(size + arrived);
  }
  return values;
}

template std::vector<double> read_all(ArrayReader&);
template std::vector<Complex> read_all(ArrayReader&);

}  // namespace haarflow
