#include "host/formats/safetensors.hpp"
#include <zlib.h>
#include <nlohmann/json.hpp>
#include "host/formats/binary.hpp"

namespace haarflow {
namespace {

using Json = nlohmann::json;

constexpr const char* kMetadata = "__metadata__";
/// JSON holds only UTF-8. Other text, such as a column's name in Latin-1, is written in hexadecimal behind this.
constexpr std::string_view kHexadecimal = "haarflow-hex:";
constexpr Index kMaxSize = std::numeric_limits<Index>::max() / 64;
constexpr Index kMaxDepth = 8;

struct SafetensorsHeader {
  TensorMetadata metadata;
  std::map<std::string, TensorEntry> entries;
  Index data_bytes = 0;  ///< The entries cover these exactly.
};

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
  file.refuse("its safetensors header is corrupt: {}; download or copy the file again", fault);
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

static_assert(std::endian::native == std::endian::little);

constexpr Index kLengthBytes = sizeof(std::uint64_t);
constexpr std::uint64_t kMaxHeaderBytes = 1 << 24;
constexpr const char* kChecksum = "checksum";
constexpr std::string_view kChecksumKind = "haarflow-crc32:";

template <class T>
constexpr const char* kTypeName = std::is_integral_v<T> ? "I64" : (sizeof(T) == 4 ? "F32" : "F64");

template <class T>
std::string_view bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// It does not depend on how the file is laid out, so it survives another program's loading and saving.
std::string checksum(const SafetensorsHeader& header, const std::function<std::string_view(const std::string&)>& data) {
  uLong crc = 0;
  const auto add = [&](std::string_view bytes) {
    const std::uint64_t size = bytes.size();
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(&size), sizeof(size));
    if (size > 0) crc = crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), size);
  };
  for (const auto& [key, value] : header.metadata) {
    if (key == kChecksum) continue;
    add(key);
    add(value);
  }
  for (const auto& [name, entry] : header.entries) {
    add(name);
    add(entry.type);
    add(bytes_of<Index>(entry.shape));
    add(data(name));
  }
  return fmt::format("{}{:08x}", kChecksumKind, crc);
}

/// Fewer only at the end. Unless the file's size vouches for `count`, memory grows with what arrives.
std::string take(StoredFile& file, Index count) {
  constexpr Index kStep = 1 << 20;
  std::string bytes;
  if (file.size()) bytes.reserve(std::min(count, *file.size()));
  for (Index filled = 0; filled < count;) {
    bytes.resize(std::min(count, filled + kStep));
    const Index arrived = file.read_some(std::span(bytes).subspan(filled));
    if (arrived == 0) return bytes.erase(filled);
    filled += arrived;
  }
  return bytes;
}

[[noreturn]] void refuse_foreign(const StoredFile& file, std::string_view start) {
  std::string_view what = name_foreign_format(start);
  if (start.starts_with("\x80\x02")) what = "a Python pickle, such as PyTorch's older .pt";
  if (start.starts_with("\x1F\x8B")) what = "gzipped";
  if (start.starts_with(kNpyMagic)) what = "a .npy array";
  file.refuse("is {}not a safetensors file; give the model.safetensors that haarflow flow train wrote",
              what.empty() ? "" : fmt::format("{}, and so ", what));
}

[[noreturn]] void refuse_cut(const StoredFile& file, std::string_view part, Index promised, Index held) {
  file.refuse("is cut short: it promises {} bytes of {}, but holds {}; download or copy it again", promised, part,
              held);
}

/// Leaves the file at the first tensor, and checks that its size, if known, is what the header says.
SafetensorsHeader read_header(StoredFile& file, std::string& bytes) {
  const std::string start = take(file, kLengthBytes + 1);
  if (start.empty()) file.refuse("is empty; check that it was written to the end");
  if (std::ssize(start) <= kLengthBytes) file.refuse("is cut short, or is not a safetensors file; copy it again");
  if (start.back() != '{') refuse_foreign(file, start + take(file, 1024));
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), kLengthBytes);
  if (length == 0 || length > kMaxHeaderBytes) {
    file.refuse("claims a header of {} bytes, so it is corrupt or not a safetensors file; copy it again", length);
  }
  const auto header_bytes = static_cast<Index>(length);
  const std::string text = '{' + take(file, header_bytes - 1);
  if (std::ssize(text) < header_bytes) refuse_cut(file, "header", header_bytes, std::ssize(text));
  SafetensorsHeader header = parse_header(text, file);
  bytes = start.substr(0, kLengthBytes) + text;
  if (const std::optional<Index> size = file.size()) {
    const Index held = *size - kLengthBytes - header_bytes;
    if (held < header.data_bytes) refuse_cut(file, "tensors", header.data_bytes, held);
  }
  return header;
}

}  // namespace

void write_safetensors(const Append& append, const TensorMetadata& metadata, std::span<const Tensor> tensors) {
  SafetensorsHeader header = {.metadata = metadata, .entries = {}};
  std::map<std::string, std::string_view> data;
  std::vector<std::string_view> order;
  const auto place = [&]<class T>(const Tensor& tensor, std::span<const T> values) {
    const Index count = std::accumulate(tensor.shape.begin(), tensor.shape.end(), Index{1}, std::multiplies());
    if (count != std::ssize(values) || !data.emplace(tensor.name, bytes_of(values)).second) {
      reject("tensor {} is given twice, or does not fill its shape", quote(tensor.name));
    }
    const Index begin = header.data_bytes;
    header.data_bytes += static_cast<Index>(values.size_bytes());
    order.push_back(bytes_of(values));
    header.entries[tensor.name] = {kTypeName<T>, tensor.shape, begin, header.data_bytes};
  };
  // The wide types come first, so that every tensor is aligned for a program that maps the file.
  for (const bool narrow : {false, true}) {
    for (const Tensor& tensor : tensors) {
      if (std::holds_alternative<std::span<const float>>(tensor.values) != narrow) continue;
      std::visit([&](auto values) { place(tensor, values); }, tensor.values);
    }
  }
  header.metadata[kChecksum] = checksum(header, [&](const std::string& name) { return data[name]; });

  const std::string text = format_header(header);
  const Index length = std::ssize(text);
  append(bytes_of(std::span(&length, 1)));
  append(text);
  std::ranges::for_each(order, append);
}

SafetensorsFile::SafetensorsFile(StoredFile&& file) {
  SafetensorsHeader header = read_header(file, start_);
  check_fits_in_memory(static_cast<double>(header.data_bytes), fmt::format("{}: its tensors", file.name()),
                       "check that it is the right file");
  data_ = take(file, header.data_bytes);
  if (std::ssize(data_) < header.data_bytes) refuse_cut(file, "tensors", header.data_bytes, std::ssize(data_));
  if (!take(file, 1).empty()) file.refuse("has other bytes after its last tensor; download or copy it again");
  source_ = file.finish();

  const auto data = [&](const std::string& name) {
    const TensorEntry& found = header.entries.at(name);
    return std::string_view(data_).substr(found.begin, found.end - found.begin);
  };
  const auto stated = header.metadata.find(kChecksum);
  if (stated != header.metadata.end() && stated->second.starts_with(kChecksumKind) &&
      stated->second != checksum(header, data)) {
    refuse(
        "is damaged: its content does not match its checksum; copy it again, or if you changed it on purpose, "
        "remove \"checksum\" from its metadata");
  }
  metadata_ = std::move(header.metadata);
  entries_ = std::move(header.entries);
}

const TensorEntry& SafetensorsFile::entry(const std::string& name) const {
  if (!has(name)) refuse(fmt::format("has no tensor {}; give a file as haarflow wrote it", quote(name)));
  return entries_.at(name);
}

template <class T>
std::vector<T> SafetensorsFile::read(const std::string& name, const std::vector<Index>& shape) const {
  const TensorEntry& found = entry(name);
  if (found.type != kTypeName<T> || found.shape != shape) {
    refuse(fmt::format("tensor {} is {} of shape ({}), not {} of shape ({}); give a file as haarflow wrote it",
                       quote(name), printable(found.type), fmt::join(found.shape, ", "), kTypeName<T>,
                       fmt::join(shape, ", ")));
  }
  std::vector<T> values((found.end - found.begin) / sizeof(T));
  std::copy_n(&data_[found.begin], found.end - found.begin, reinterpret_cast<char*>(values.data()));
  return values;
}

template std::vector<float> SafetensorsFile::read(const std::string&, const std::vector<Index>&) const;
template std::vector<double> SafetensorsFile::read(const std::string&, const std::vector<Index>&) const;
template std::vector<std::int64_t> SafetensorsFile::read(const std::string&, const std::vector<Index>&) const;

void SafetensorsFile::refuse(std::string_view cause) const { reject("{}: {}", printable(source_.path), cause); }

}  // namespace haarflow
