// Where a large result goes, piece by piece and in any order: into memory or into a .npy file.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "haarflow/output.hpp"
#include "host/io/atomic_file.hpp"

namespace haarflow {

/// A row-major array of float64 or complex128.
struct OutputLayout {
  std::vector<std::int64_t> shape;
  bool is_complex = false;

  /// As a double, because the product of a job's sizes may overflow.
  double bytes() const;
  /// What precedes the elements in a .npy file.
  std::string preamble() const;
};

class ArrayWriter {
 public:
  using Sink = std::function<void(Index offset, std::string_view bytes)>;

  /// Sizes `array`, and fills it. Throws InvalidArgument, naming `what`, if it cannot fit in memory.
  ArrayWriter(const OutputLayout& layout, Array& array, const std::string& what);
  /// Writes the header of a .npy file, and claims the room for its data.
  ArrayWriter(const OutputLayout& layout, AtomicFile& file);
  explicit ArrayWriter(Sink sink) : write_bytes_(std::move(sink)) {}

  /// `offset` is from the first element.
  void write_bytes(Index offset, std::string_view bytes) const { write_bytes_(offset, bytes); }

  /// Sets the elements from `first` on. T is the array's own scalar type.
  template <class T>
  void write(Index first, std::span<const T> values) const {
    write_bytes_(first * Index{sizeof(T)}, {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }

 private:
  Sink write_bytes_;
};

}  // namespace haarflow
