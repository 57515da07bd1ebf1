#include "host/formats/binary.hpp"
#include "host/formats/text_cells.hpp"

namespace haarflow {

Index ArrayLayout::row_size() const {
  return std::accumulate(shape.begin() + 1, shape.end(), Index{1}, std::multiplies());
}

std::string ArrayLayout::describe_shape() const {
  if (shape[0] == kUnknownRows) return fmt::format("(rows of text, {})", shape[1]);
  return fmt::format("({})", fmt::join(shape, ", "));
}

std::unique_ptr<ArrayReader> open_array(const Source& source, const Monitor& monitor, const ReadOptions& options) {
  std::unique_ptr<ArrayReader> array;
  if (source.view) {
    array = make_memory_reader(source, options, monitor);
  } else {
    auto stream = std::make_unique<ByteStream>(source.path, monitor);
    const FileFormat format = detect_format(*stream);
    if (format == FileFormat::kText) return make_text_reader(std::move(stream), options);
    array = make_binary_reader(std::move(stream), format, options);
  }
  if (options.samples) return make_sample_reader(std::move(array), options, monitor);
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

namespace {

constexpr std::size_t kLongestList = 40;

/// `origin` starts each message.
Index find_column(std::string_view word, Index count, const std::vector<std::string>& names, const std::string& origin,
                  const Monitor& monitor) {
  const auto named = std::ranges::find(names, word);
  const double number = is_whole_number(word) ? *parse_number(word, '.') : 0;
  if (number >= 1 && number <= static_cast<double>(count)) {
    const auto column = static_cast<Index>(number) - 1;
    if (named != names.end() && names[column] != word) {
      warn(monitor, "{} {} is taken as a number from 1, not as the name of column {}", origin, word,
           named - names.begin() + 1);
    }
    return column;
  }
  if (named == names.end()) {
    const auto alike = [lower = lower_case(word)](const std::string& name) { return lower_case(name) == lower; };
    if (std::ranges::count_if(names, alike) == 1) return std::ranges::find_if(names, alike) - names.begin();
    reject("{} {} is no column; give a number from 1 to {}{}", origin, quote(word), count,
           names.empty() ? ", since there is no header" : ", or a name: " + list_columns(indices_below(count), names));
  }
  if (std::ranges::count(names, word) > 1) {
    reject("{} {} names more than one column; give a number from 1", origin, quote(word));
  }
  return named - names.begin();
}

}  // namespace

std::string describe_column(Index column, const std::vector<std::string>& names) {
  if (names.empty() || names[column].empty()) return fmt::format("column {}", column + 1);
  return fmt::format("column {} ({})", column + 1, quote(names[column]));
}

std::string list_columns(std::span<const Index> columns, const std::vector<std::string>& names) {
  std::vector<std::string> items;
  while (!columns.empty() && items.size() < kLongestList) {
    Index run = 1;
    while (names.empty() && run < std::ssize(columns) && columns[run] == columns[0] + run) ++run;
    if (run < 3) run = 1;
    items.push_back(run == 1 ? describe_column(columns[0], names)
                             : fmt::format("columns {} to {}", columns[0] + 1, columns[0] + run));
    columns = columns.subspan(run);
  }
  return fmt::format("{}{}", fmt::join(items, ", "),
                     columns.empty() ? "" : fmt::format(" and {} more", columns.size()));
}

ChosenColumns choose_columns(Index count, const std::vector<std::string>& names, const ReadOptions& options,
                             const std::string& file, const Monitor& monitor) {
  const auto find_all = [&](const std::vector<std::string>& words, const char* option) {
    std::vector<Index> found;
    found.reserve(words.size());
    for (const std::string& word : words) {
      found.push_back(find_column(trim(word), count, names, fmt::format("{}: {}", file, option), monitor));
    }
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  };
  std::vector<Index> chosen = options.columns.empty() ? indices_below(count) : find_all(options.columns, "⟨columns⟩");
  const std::vector<Index> dropped = find_all(options.drop, "⟨drop⟩");
  std::erase_if(chosen, [&](Index column) { return std::ranges::binary_search(dropped, column); });
  if (chosen.empty()) reject("{}: ⟨drop⟩ leaves no column; drop fewer", file);
  if (options.response.empty()) return {std::move(chosen), std::nullopt};
  const Index response = find_all({options.response}, "⟨response⟩")[0];
  std::erase(chosen, response);
  if (chosen.empty()) {
    reject("{}: no column is left as a feature beside the response, {}; check {}", file,
           describe_column(response, names), count == 1 ? "the file, and ⟨delimiter⟩" : "⟨columns⟩ and ⟨drop⟩");
  }
  return {std::move(chosen), response};
}

}  // namespace haarflow
