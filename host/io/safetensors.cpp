#include "host/io/safetensors.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <numeric>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"
#include "host/io/binary_header.hpp"
#include "host/io/file_format.hpp"
#include "host/io/quote.hpp"
#include "host/io/safetensors_header.hpp"

namespace haarflow {
namespace {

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
  file.refuse(fmt::format("is {}not a safetensors file; give the model.safetensors that haarflow flow train wrote",
                          what.empty() ? "" : fmt::format("{}, and so ", what)));
}

[[noreturn]] void refuse_cut(const StoredFile& file, std::string_view part, Index promised, Index held) {
  file.refuse(fmt::format("is cut short: it promises {} bytes of {}, but holds {}; download or copy it again", promised,
                          part, held));
}

/// Leaves the file at the first tensor, and checks that its size, if known, is what the header says.
SafetensorsHeader read_header(StoredFile& file) {
  const std::string start = take(file, kLengthBytes + 1);
  if (start.empty()) file.refuse("is empty; check that it was written to the end");
  if (std::ssize(start) <= kLengthBytes) file.refuse("is cut short, or is not a safetensors file; copy it again");
  if (start.back() != '{') refuse_foreign(file, start + take(file, 1024));
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), kLengthBytes);
  if (length == 0 || length > kMaxHeaderBytes) {
    file.refuse(
        fmt::format("claims a header of {} bytes, so it is corrupt or not a safetensors file; copy it again", length));
  }
  const auto header_bytes = static_cast<Index>(length);
  const std::string text = '{' + take(file, header_bytes - 1);
  if (std::ssize(text) < header_bytes) refuse_cut(file, "header", header_bytes, std::ssize(text));
  SafetensorsHeader header = parse_header(text, file);
  if (const std::optional<Index> size = file.size()) {
    const Index held = *size - kLengthBytes - header_bytes;
    if (held < header.data_bytes) refuse_cut(file, "tensors", header.data_bytes, held);
  }
  return header;
}

}  // namespace

void write_safetensors(AtomicFile& file, const TensorMetadata& metadata, std::span<const Tensor> tensors) {
  SafetensorsHeader header = {.metadata = metadata, .entries = {}};
  std::map<std::string, std::string_view> data;
  const auto place = [&]<class T>(const Tensor& tensor, std::span<const T> values) {
    const Index count = std::accumulate(tensor.shape.begin(), tensor.shape.end(), Index{1}, std::multiplies());
    if (count != std::ssize(values) || !data.emplace(tensor.name, bytes_of(values)).second) {
      throw InvalidArgument(fmt::format("tensor {} is given twice, or does not fill its shape", quote(tensor.name)));
    }
    const Index begin = header.data_bytes;
    header.data_bytes += static_cast<Index>(values.size_bytes());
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
  file.write_at(0, bytes_of(std::span(&length, 1)));
  file.write_at(kLengthBytes, text);
  for (const auto& [name, entry] : header.entries) file.write_at(kLengthBytes + length + entry.begin, data[name]);
}

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path) {
  StoredFile file(path, [] {});
  SafetensorsHeader header = read_header(file);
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

bool SafetensorsFile::has(const std::string& name) const { return entries_.contains(name); }

const TensorEntry& SafetensorsFile::entry(const std::string& name) const {
  if (!has(name)) refuse(fmt::format("has no tensor {}; give a file as haarflow wrote it", quote(name)));
  return entries_.at(name);
}

const std::vector<Index>& SafetensorsFile::shape(const std::string& name) const { return entry(name).shape; }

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

void SafetensorsFile::refuse(std::string_view cause) const {
  throw InvalidArgument(fmt::format("{}: {}", printable(source_.path), cause));
}

}  // namespace haarflow
