#include "host/run/saved.hpp"
#include <fast_float/fast_float.h>
#include <nlohmann/json.hpp>
#include "host/formats/text_cells.hpp"

namespace haarflow::figures {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  if (!value.is_array()) return value.dump();
  std::string text;
  for (const Json& item : value) text += (text.empty() ? "" : ", ") + text_of(item);
  return text;
}

void flatten(const std::string& key, const Json& value, std::vector<SavedRun::Field>& fields) {
  if (value.is_object() || (value.is_array() && !value.empty() && value.front().is_object())) {
    for (const auto& item : value.items()) flatten(key + (key.empty() ? "" : ".") + item.key(), item.value(), fields);
    return;
  }
  double number = value.is_number() ? value.get<double>() : kNaN;
  if (value.is_boolean()) number = value.get<bool>() ? 1 : 0;
  fields.push_back({key, text_of(value), number});
}

/// Also more than any row holds.
constexpr std::size_t kChunkBytes = 1 << 20;

}  // namespace

SavedRun::SavedRun(std::filesystem::path folder, const std::string& record, const Monitor& monitor)
    : folder_(std::move(folder)), monitor_(monitor) {
  flatten("", Json::parse(record), fields_);
}

const SavedRun::Field* SavedRun::find(std::string_view key) const {
  const auto field = std::ranges::find(fields_, key, &Field::key);
  return field == fields_.end() ? nullptr : &*field;
}

std::string SavedRun::text(std::string_view key) const {
  const Field* field = find(key);
  return field ? field->text : "";
}

double SavedRun::number_or_nan(std::string_view key) const {
  const Field* field = find(key);
  if (!field || field->text.empty()) return kNaN;
  if (std::isnan(field->number))
    refuse("run.json", fmt::format("has {} for {}, not a number", quote(field->text), key));
  return field->number;
}

double SavedRun::number(std::string_view key) const {
  const double value = number_or_nan(key);
  if (std::isnan(value)) refuse("run.json", fmt::format("has no {}", key));
  return value;
}

std::filesystem::path SavedRun::plain_file(std::string_view name) const {
  std::filesystem::path path = folder_ / name;
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) refuse(name, "is missing");
  if (!std::filesystem::is_regular_file(path, ignored)) refuse(name, "is not a plain file");
  return path;
}

void SavedRun::refuse(std::string_view file, std::string_view fault) const {
  reject("{} {}; restore the file, or run its command again", printable((folder_ / file).string()), fault);
}

SavedCsv::SavedCsv(const SavedRun& run, std::string name) : run_(run), name_(std::move(name)) {
  file_.open(run.plain_file(name_), std::ios::binary);
  if (!file_) run.refuse(name_, "cannot be read");
  if (!next()) run.refuse(name_, "is empty");
  header_.assign(cells_.begin(), cells_.end());
}

std::size_t SavedCsv::column(std::string_view name) const {
  const auto place = std::find(header_.begin(), header_.end(), name);
  if (place == header_.end()) run_.refuse(name_, fmt::format("has no column {}", name));
  return place - header_.begin();
}

/// False if the buffer ends before the row does.
bool SavedCsv::split_row() {
  cells_.clear();
  bool quoted = false;
  const char* const end = buffer_.data() + buffer_.size();
  const char* cell = buffer_.data() + start_;
  for (const char* at = cell; at != end; ++at) {
    if (*at > ',') continue;
    if (*at == '"') quoted = !quoted;
    if (quoted || (*at != ',' && *at != '\n')) continue;
    cells_.emplace_back(cell, at);
    cell = at + 1;
    if (*at == ',') continue;
    if (cells_.back().ends_with('\r')) cells_.back().remove_suffix(1);
    start_ = cell - buffer_.data();
    return true;
  }
  return false;
}

bool SavedCsv::next() {
  ++row_;
  while (!split_row()) {
    buffer_.erase(0, start_);
    start_ = 0;
    const std::size_t kept = buffer_.size();
    if (kept >= kChunkBytes) refuse("has no end");
    buffer_.resize(kept + kChunkBytes);
    buffer_.resize(kept + file_.read(buffer_.data() + kept, kChunkBytes).gcount());
    if (file_.bad()) refuse("cannot be read");
    if (buffer_.empty()) return false;
    if (buffer_.size() == kept) refuse("is cut short");
    if (row_ > 1) report(run_.monitor(), {"rows", row_, 0});
  }
  if (row_ > 1 && cells_.size() != header_.size()) {
    refuse(fmt::format("has {} cells, but the header has {}", cells_.size(), header_.size()));
  }
  return true;
}

std::string SavedCsv::words(std::size_t column) const {
  const std::string_view cell = cells_[column];
  const bool quoted = cell.size() >= 2 && cell.starts_with('"');
  std::string text = unescaped({quoted ? cell.substr(1, cell.size() - 2) : cell, quoted});
  if (text.starts_with('\'') && text.find_first_of("=+-@\t\r") == 1) text.erase(0, 1);
  return text;
}

double SavedCsv::number(std::size_t column) const {
  const std::string_view cell = cells_[column];
  double value = kNaN;
  if (cell.empty()) return value;
  const auto [end, error] = fast_float::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error != std::errc() || end != cell.data() + cell.size()) {
    refuse(fmt::format("has {} for {}, not a number", quote(cell), header_[column]));
  }
  return value;
}

void SavedCsv::read(const Fields& fields) const {
  for (const Field& field : fields) {
    const auto set = [&]<class T>(T* value) {
      if constexpr (std::is_same_v<T, double>) {
        *value = number(field.name);
      } else if constexpr (std::is_same_v<T, Index>) {
        const double count = number(field.name);
        if (!(count >= 0 && count < 0x1p62)) refuse(fmt::format("has no {}", field.name));
        *value = static_cast<Index>(count);
      } else if constexpr (std::is_same_v<T, Group>) {
        const std::optional<Group> group = group_named(text(field.name));
        if (!group) refuse(fmt::format("has no {}", field.name));
        *value = *group;
      } else if constexpr (std::is_same_v<T, std::string>) {
        *value = words(column(field.name));
      }
    };
    std::visit(set, field.value);
  }
}

void SavedCsv::refuse(std::string_view fault) const { run_.refuse(name_, fmt::format("row {} {}", row_, fault)); }

LayerColumns::LayerColumns(const SavedRun& run, const std::string& name, const std::vector<std::string>& columns) {
  SavedCsv csv(run, name);
  const std::size_t layer = csv.column("layer");
  std::vector<std::pair<std::size_t, std::vector<double>*>> wanted;
  wanted.reserve(columns.size());
  for (const std::string& column : columns) wanted.emplace_back(csv.column(column), &columns_[column]);
  for (Index row = 0; csv.next(); ++row) {
    if (row > kMaxLayers) csv.refuse("is past the limit of layers");
    if (csv.number(layer) != static_cast<double>(row)) csv.refuse(fmt::format("is not that of layer {}", row));
    for (const auto& [column, values] : wanted) values->push_back(csv.number(column));
  }
  if (rows() == 0) run.refuse(name, "has no rows");
}

std::unique_ptr<ArrayReader> open_saved_array(const SavedRun& run, std::string_view name,
                                              const std::vector<Index>& shape) {
  std::unique_ptr<ArrayReader> reader = open_array(run.plain_file(name), run.monitor());
  const ArrayLayout& layout = reader->layout();
  if (layout.is_complex || layout.shape != shape) {
    run.refuse(name, fmt::format("is not a real array of shape {}", ArrayLayout{shape}.describe_shape()));
  }
  return reader;
}

}  // namespace haarflow::figures
