#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace haarflow {

/// Numbers in the caller's memory, in any layout. A call reads them where they lie, and keeps no pointer.
struct ArrayView {
  const void* data = nullptr;
  std::vector<std::int64_t> shape = {};
  std::string type = "f8";                 ///< As NumPy writes it, such as "f4", "u1", ">i8" or "c16".
  std::vector<std::int64_t> strides = {};  ///< In bytes; empty for row-major order.
  /// Of a table's columns; or empty.
  std::vector<std::string> names = {};
  /// For the columns of text, by their place from 0: what their values 0, 1, 2, ... stand for.
  std::map<std::int64_t, std::vector<std::string>> labels = {};
  /// Those of them that are categories even if their labels are numbers. The order of the labels is that of the levels.
  std::vector<std::int64_t> categories = {};
};

/// Where rows or matrices come from. A file and memory meet the same options, checks and warnings.
struct Source {
  Source() = default;
  /// A file, which is streamed; "-" is standard input.
  template <std::convertible_to<std::filesystem::path> Path>
  Source(const Path& file) : path(file) {}
  /// Messages and run.json call it `name`.
  Source(ArrayView array, const std::string& name = "the data") : path(name), view(std::move(array)) {}

  std::filesystem::path path;
  std::optional<ArrayView> view;
};

}  // namespace haarflow
