// The safetensors format: the length of a JSON header, the header, and the tensors' bytes.
#pragma once

#include "host/formats/bytes.hpp"
#include "host/formats/writer.hpp"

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
void write_safetensors(const Append& append, const TensorMetadata& metadata, std::span<const Tensor> tensors);

/// A whole file in memory. Every fault throws InvalidArgument, which names the file and the cause.
class SafetensorsFile {
 public:
  /// Refuses a file that is cut, of another format, or at odds with its "checksum" if it has one.
  explicit SafetensorsFile(StoredFile&& file);
  explicit SafetensorsFile(const std::filesystem::path& path) : SafetensorsFile(StoredFile(path, [] {})) {}

  /// Its bytes again.
  void write(const Append& append) const { append(start_), append(data_); }

  const TensorMetadata& metadata() const { return metadata_; }
  /// Empty if the metadata lacks the key.
  std::string text(const std::string& key) const { return metadata_.contains(key) ? metadata_.at(key) : ""; }
  bool has(const std::string& name) const { return entries_.contains(name); }
  const std::vector<Index>& shape(const std::string& name) const { return entry(name).shape; }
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
  std::string start_;  ///< All before the tensors.
  std::string data_;
};

}  // namespace haarflow
