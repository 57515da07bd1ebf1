#include "host/report/saved_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "haarflow/error.hpp"
#include "host/io/quote.hpp"
#include "host/report/figure.hpp"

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
  double number = value.is_number() ? value.get<double>() : kNone;
  if (value.is_boolean()) number = value.get<bool>() ? 1 : 0;
  fields.push_back({key, text_of(value), number});
}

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
  if (!field || field->text.empty()) return kNone;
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
  throw InvalidArgument(
      fmt::format("{} {}; restore the file, or run its command again", printable((folder_ / file).string()), fault));
}

}  // namespace haarflow::figures
