#include "host/formats/binary.hpp"
#include "host/formats/table.hpp"
#include "host/formats/zip.hpp"

namespace haarflow {

Index ArrayLayout::row_size() const {
  return std::accumulate(shape.begin() + 1, shape.end(), Index{1}, std::multiplies());
}

std::string ArrayLayout::describe_shape() const {
  if (shape[0] == kUnknownRows) return fmt::format("(rows of text, {})", shape[1]);
  return fmt::format("({})", fmt::join(shape, ", "));
}

std::unique_ptr<ByteStream> open_stream(const std::filesystem::path& path, const Monitor& monitor) {
  const std::vector<std::string> members = is_zip(path) ? list_zip(path) : std::vector<std::string>();
  const auto is_array = [](const std::string& member) { return member.ends_with(".npy"); };
  if (members.empty() || !std::ranges::all_of(members, is_array)) return std::make_unique<ByteStream>(path, monitor);
  if (members.size() > 1) {
    reject("{}: holds {} arrays, {} and {} among them; save the one to read by itself", printable(path.string()),
           members.size(), quote(members[0]), quote(members[1]));
  }
  return std::make_unique<ByteStream>(open_zip_member(path, members[0]), monitor);
}

std::unique_ptr<TableReader> open_table(const Source& source, const Monitor& monitor, const ReadOptions& options) {
  const auto reader_of = [&](std::unique_ptr<Table> table) {
    return make_table_reader(std::move(table), options, monitor);
  };
  if (source.view) return reader_of(make_array_table(make_memory_reader(source, options, monitor), &*source.view));
  std::unique_ptr<ByteStream> stream = open_stream(source.path, monitor);
  const FileFormat format = detect_format(*stream);
  return reader_of(format == FileFormat::kText
                       ? make_text_table(std::move(stream), options)
                       : make_array_table(make_binary_reader(std::move(stream), format, options)));
}

std::unique_ptr<ArrayReader> open_array(const Source& source, const Monitor& monitor, const ReadOptions& options) {
  std::unique_ptr<ArrayReader> array;
  if (source.view) {
    array = make_memory_reader(source, options, monitor);
  } else {
    std::unique_ptr<ByteStream> stream = open_stream(source.path, monitor);
    const FileFormat format = detect_format(*stream);
    if (format == FileFormat::kText)
      return make_table_reader(make_text_table(std::move(stream), options), options, monitor);
    array = make_binary_reader(std::move(stream), format, options);
  }
  if (!options.columns.empty() || !options.drop.empty()) {
    reject("{}: is not text, so ⟨columns⟩ and ⟨drop⟩ apply to it only with ⟨data⟩; leave them out", array->name());
  }
  return array;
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
