#include "host/io/safetensors_header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "host/io/quote.hpp"

namespace haarflow {
namespace {

using Json = nlohmann::json;

constexpr const char* kMetadata = "__metadata__";
/// JSON holds only UTF-8. Other text, such as a column's name in Latin-1, is written in hexadecimal behind this.
constexpr std::string_view kHexadecimal = "haarflow-hex:";
constexpr Index kMaxSize = std::numeric_limits<Index>::max() / 64;
constexpr Index kMaxDepth = 8;

std::string escaped(const std::string& text) {
  const auto dump = [&](Json::error_handler_t handler) { return Json(text).dump(-1, ' ', false, handler); };
  const bool is_utf8 = dump(Json::error_handler_t::ignore) == dump(Json::error_handler_t::replace);
  if (is_utf8 && !text.starts_with(kHexadecimal)) return text;
  const std::vector<unsigned char> bytes(text.begin(), text.end());
  return fmt::format("{}{:02x}", kHexadecimal, fmt::join(bytes, ""));
}

std::string unescaped(const std::string& text) {
  if (!text.starts_with(kHexadecimal)) return text;
  std::string bytes;
  for (std::size_t at = kHexadecimal.size(); at + 2 <= text.size(); at += 2) {
    unsigned char byte = 0;
    std::from_chars(&text[at], &text[at + 2], byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

/// Asked before parsing, since each open bracket costs the parser a hundred bytes.
bool is_too_deep(std::string_view text) {
  Index depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size() && depth <= kMaxDepth; ++at) {
    const char c = text[at];
    if (c == '"') in_string = !in_string;
    if (in_string && c == '\\') ++at;
    if (!in_string && (c == '[' || c == '{')) ++depth;
    if (!in_string && (c == ']' || c == '}')) --depth;
  }
  return depth > kMaxDepth;
}

/// The width in a type's name, as in BF16 or F8_E4M3, so that types yet to come are known too; 0 if there is none.
Index bits_of(std::string_view type) {
  if (type == "BOOL") return 8;
  type.remove_prefix(std::min(type.find_first_of("0123456789"), type.size()));
  unsigned char bits = 0;
  std::from_chars(type.data(), type.data() + type.size(), bits);
  return bits <= 64 ? bits : 0;
}

[[noreturn]] void refuse(const StoredFile& file, std::string_view fault) {
  file.refuse(fmt::format("its safetensors header is corrupt: {}; download or copy the file again", fault));
}

TensorEntry parse_entry(const std::string& name, const Json& fields, const StoredFile& file) {
  const auto require = [&](bool holds, std::string_view fault) {
    if (!holds) refuse(file, fmt::format("tensor {} {}", quote(name), fault));
  };
  const auto sizes = [&](const char* key) {
    const auto is_size = [](const Json& size) {
      return size.is_number_unsigned() && std::cmp_less_equal(size.get<std::uint64_t>(), kMaxSize);
    };
    require(
        fields.contains(key) && fields[key].is_array() && std::all_of(fields[key].begin(), fields[key].end(), is_size),
        fmt::format("has no valid {}", key));
    return fields[key].get<std::vector<Index>>();
  };
  require(fields.contains("dtype") && fields["dtype"].is_string(), "has no valid dtype");
  TensorEntry entry = {.type = fields["dtype"].get<std::string>(), .shape = sizes("shape")};
  const Index bits = bits_of(entry.type);
  require(bits > 0, fmt::format("has the unknown dtype {}", quote(entry.type)));
  const std::vector<Index> offsets = sizes("data_offsets");
  require(offsets.size() == 2 && offsets[0] <= offsets[1], "has no valid data_offsets");
  entry.begin = offsets[0];
  entry.end = offsets[1];
  Index count = 1;
  for (const Index size : entry.shape) {
    require(size == 0 || count <= kMaxSize / size, "is larger than any file");
    count *= size;
  }
  require(count * bits == (entry.end - entry.begin) * 8, "has a shape that does not match its bytes");
  return entry;
}

TensorMetadata parse_metadata(const Json& fields, const StoredFile& file) {
  const auto is_text = [](const Json& value) { return value.is_string(); };
  if (!fields.is_null() && !(fields.is_object() && std::all_of(fields.begin(), fields.end(), is_text))) {
    refuse(file, "the metadata is not all text");
  }
  TensorMetadata metadata;
  for (const auto& field : fields.items()) metadata[field.key()] = unescaped(field.value().get<std::string>());
  return metadata;
}

Index covered_bytes(const std::map<std::string, TensorEntry>& entries, const StoredFile& file) {
  std::vector<std::tuple<Index, Index, std::string_view>> ranges;
  ranges.reserve(entries.size());
  for (const auto& [name, entry] : entries) ranges.emplace_back(entry.begin, entry.end, name);
  std::ranges::sort(ranges);
  Index covered = 0;
  for (const auto& [begin, end, name] : ranges) {
    if (begin != covered) {
      refuse(file, fmt::format("tensor {} {}", quote(name), begin < covered ? "overlaps another" : "follows a gap"));
    }
    covered = end;
  }
  return covered;
}

}  // namespace

std::string format_header(const SafetensorsHeader& header) {
  Json json = Json::object();
  for (const auto& [key, value] : header.metadata) json[kMetadata][key] = escaped(value);
  for (const auto& [name, entry] : header.entries) {
    json[name] = {{"dtype", entry.type}, {"shape", entry.shape}, {"data_offsets", {entry.begin, entry.end}}};
  }
  std::string text = json.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  return text;
}

SafetensorsHeader parse_header(std::string_view text, const StoredFile& file) {
  if (is_too_deep(text)) refuse(file, "its JSON is nested too deeply");
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) refuse(file, "it is not valid JSON");
  SafetensorsHeader header;
  for (const auto& field : json.items()) {
    if (field.key() == kMetadata) {
      header.metadata = parse_metadata(field.value(), file);
    } else {
      header.entries[field.key()] = parse_entry(field.key(), field.value(), file);
    }
  }
  header.data_bytes = covered_bytes(header.entries, file);
  return header;
}

}  // namespace haarflow
