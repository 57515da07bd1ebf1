// The safetensors format: the length of a JSON header, the header, and the tensors' bytes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "host/io/atomic_file.hpp"
#include "host/io/source_file.hpp"

namespace haarflow {

using TensorMetadata = std::map<std::string, std::string>;

struct Tensor {
  std::string name;
  std::vector<Index> shape;
  std::variant<std::span<const float>, std::span<const double>, std::span<const std::int64_t>> values;
};

/// What a file's header says of a tensor.
struct TensorEntry {
  std::string type;  ///< Such as "F32".
  std::vector<Index> shape;
  Index begin = 0;  ///< In the bytes behind the header.
  Index end = 0;
};

/// The same arguments give the same bytes. The metadata gains "checksum", of the rest of it and of all the tensors.
void write_safetensors(AtomicFile& file, const TensorMetadata& metadata, std::span<const Tensor> tensors);

/// A whole file in memory. Every fault throws InvalidArgument, which names the file and the cause.
class SafetensorsFile {
 public:
  /// Refuses a file that is cut, of another format, or at odds with its "checksum" if it has one.
  explicit SafetensorsFile(const std::filesystem::path& path);

  const SourceFile& source() const { return source_; }
  const TensorMetadata& metadata() const { return metadata_; }
  bool has(const std::string& name) const;
  const std::vector<Index>& shape(const std::string& name) const;
  /// T is float, double or std::int64_t. Refuses a tensor that is missing, or of another type or shape.
  template <class T>
  std::vector<T> read(const std::string& name, const std::vector<Index>& shape) const;

  /// Throws InvalidArgument with the file's name and `cause`.
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  const TensorEntry& entry(const std::string& name) const;

  SourceFile source_;
  TensorMetadata metadata_;
  std::map<std::string, TensorEntry> entries_;
  std::string data_;
};

}  // namespace haarflow
