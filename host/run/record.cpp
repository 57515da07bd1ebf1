#include "host/run/record.hpp"
#include <fstream>
#include <nlohmann/json.hpp>

namespace haarflow {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

/// Not an object if the file cannot be read, is not JSON, or is far larger or deeper than any record.
Json read_json(const fs::path& path) {
  constexpr std::uintmax_t kMostBytes = 16 << 20;
  constexpr int kDeepest = 16;
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || fs::file_size(path, ignored) > kMostBytes) return {};
  bool too_deep = false;
  const auto watch = [&](int depth, Json::parse_event_t, Json&) { return !(too_deep |= depth > kDeepest); };
  Json record = Json::parse(std::ifstream(path), watch, false);
  return too_deep ? Json() : record;
}

std::string dump(const Json& record) { return record.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

std::string string_at(const Json& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

/// The place of a key in `object`: "blocks.median" is "median" inside "blocks".
Json& slot(Json& object, const std::string& key) {
  const std::size_t dot = key.find('.');
  return dot == std::string::npos ? object[key] : slot(object[key.substr(0, dot)], key.substr(dot + 1));
}

Json to_json(const RecordFields& fields) {
  Json object = Json::object();
  for (const auto& [key, value] : fields) {
    slot(object, key) = std::visit(
        []<class Value>(const Value& item) {
          if constexpr (std::is_same_v<Value, std::monostate>) {
            return Json();
          } else {
            return Json(item);
          }
        },
        value);
  }
  return object;
}

std::optional<RecordValue> to_value(const Json& json) {
  if (json.is_null()) return RecordValue();
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number_unsigned() && json.get<std::uint64_t>() > std::numeric_limits<std::int64_t>::max()) {
    return json.get<std::uint64_t>();
  }
  if (json.is_number()) return json.get<std::int64_t>();
  if (json.is_string()) return json.get<std::string>();
  if (!json.is_array()) return std::nullopt;
  if (std::all_of(json.begin(), json.end(), [](const Json& item) { return item.is_string(); })) {
    return json.get<std::vector<std::string>>();
  }
  if (std::all_of(json.begin(), json.end(), [](const Json& item) { return item.is_number_integer(); })) {
    return json.get<std::vector<std::int64_t>>();
  }
  if (std::all_of(json.begin(), json.end(), [](const Json& item) { return item.is_number(); })) {
    return json.get<std::vector<double>>();
  }
  return std::nullopt;
}

/// With a prefix, those of the objects inside too.
RecordFields to_fields(const Json& object, const std::optional<std::string>& prefix = {}) {
  RecordFields fields;
  if (!object.is_object()) return fields;
  for (const auto& item : object.items()) {
    if (item.key().find('.') != std::string::npos) continue;
    const std::string key = prefix.value_or("") + item.key();
    if (prefix && item.value().is_object()) fields = joined({fields, to_fields(item.value(), key + '.')});
    if (std::optional<RecordValue> value = to_value(item.value())) fields.emplace_back(key, std::move(*value));
  }
  return fields;
}

Json without_results(const RunHeader& header, const RunRecord& record) {
  Json inputs = Json::array();
  for (const SourceFile& input : record.inputs) {
    inputs.push_back({{"path", input.path}, {"bytes", input.bytes}, {"sha256", input.sha256}});
    if (!input.table.empty()) inputs.back()["table"] = to_json(input.table);
  }
  return {{"format", kRunFormat},
          {"program", "haarflow"},
          {"version", version()},
          {"command", header.command},
          {"options", to_json(record.options)},
          {"backend", record.backend},
          {"device", record.device},
          {"inputs", inputs},
          {"out", header.out},
          {"files", header.files},
          {"seconds", record.seconds},
          {"complete", header.complete}};
}

}  // namespace

FoundRecord find_record(const fs::path& path) {
  using enum FoundRecord::Fault;
  const Json json = read_json(path);
  if (!json.is_object()) return {kNotJson};
  if (string_at(json, "program") != "haarflow") return {kForeign};
  FoundRecord found = {
      json.value("format", Json()) == kRunFormat ? kNone : kFormat,
      RunHeader{string_at(json, "command"), string_at(json, "out"), {}, json.value("complete", Json()) == true},
      dump(json)};
  const Json files = json.value("files", Json());
  if (!files.is_array()) return {found.fault == kFormat ? kFormat : kFileList};
  for (const Json& name : files) {
    if (!name.is_string() || name.get<std::string>().find('/') != std::string::npos) return {kFileList};
    found.header.files.push_back(name);
  }
  return found;
}

std::string record_text(const RunHeader& header, const RunRecord& record) {
  Json json = without_results(header, record);
  json.update(to_json(record.results));
  return dump(json);
}

std::string with_files(const std::string& text, const std::vector<std::string>& files) {
  Json json = Json::parse(text);
  json["files"] = files;
  return dump(json);
}

RunRecord parse_record(const std::string& text) {
  const Json json = Json::parse(text);
  const Json seconds = json.value("seconds", Json());
  RunRecord record = {.options = to_fields(json.value("options", Json())),
                      .backend = string_at(json, "backend"),
                      .device = string_at(json, "device"),
                      .inputs = {},
                      .seconds = seconds.is_number() ? seconds.get<double>() : 0,
                      .results = to_fields(json)};
  for (const Json& input : json.value("inputs", Json())) {
    const bool has_size = input.contains("bytes") && input["bytes"].is_number_integer();
    record.inputs.push_back({string_at(input, "path"), string_at(input, "sha256"),
                             has_size ? input["bytes"].get<Index>() : 0,
                             input.contains("table") ? to_fields(input["table"], "") : RecordFields()});
  }
  const Json common = without_results({}, {});
  std::erase_if(record.results, [&](const auto& entry) { return common.contains(entry.first); });
  return record;
}

RecordValue field(const RecordFields& fields, std::string_view key) {
  const auto found = std::ranges::find(fields, key, &RecordFields::value_type::first);
  return found == fields.end() ? RecordValue() : found->second;
}

void set_field(RecordFields& fields, const std::string& key, RecordValue value) {
  const auto found = std::ranges::find(fields, key, &RecordFields::value_type::first);
  (found == fields.end() ? fields.emplace_back(key, RecordValue()).second : found->second) = std::move(value);
}

}  // namespace haarflow
