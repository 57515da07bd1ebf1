#pragma once

#include "host/data/dataset.hpp"
#include "tests/inputs/fixture.hpp"

namespace haarflow::test {

using Places = std::vector<Index>;

/// Images that differ from each other, from their transposes and from those of another `seed`.
inline std::string upright(Index count, Index seed = 0) {
  std::string bytes;
  for (Index i = 0; i < count * 784; ++i) bytes += static_cast<char>((i * 7 + seed) % 251);
  return bytes;
}

/// The same as EMNIST stores them: byte 28 c + r is row r, column c.
inline std::string sideways(Index count, Index seed = 0) {
  const std::string images = upright(count, seed);
  std::string bytes;
  for (Index i = 0; i < count * 784; ++i) bytes += images[i / 784 * 784 + i % 28 * 28 + i % 784 / 28];
  return bytes;
}

template <class T = double>
std::vector<T> numbers_of(std::string_view bytes, double divisor = 1) {
  std::vector<T> values;
  for (const char byte : bytes) values.push_back(static_cast<T>(static_cast<unsigned char>(byte) / divisor));
  return values;
}

/// An image a line, between `before` and `after`.
inline std::string pixel_rows(std::string_view bytes, std::string_view before = "", std::string_view after = "") {
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(784)) {
    text.append(before).append(text_table(numbers_of(bytes.substr(0, 784)), 784));
    text.insert(text.size() - 1, after);
  }
  return text;
}

inline Values values_of(const Dataset& data) {
  Values values(data.count() * data.dim());
  data.parts().copy_rows(0, values);
  return values;
}

inline testing::AssertionResult holds(const Dataset& data, std::string_view bytes) {
  if (!std::holds_alternative<std::vector<std::uint8_t>>(data.parts().values) || data.dim() != 784) {
    return testing::AssertionFailure() << "it is not images of bytes";
  }
  return testing::AssertionResult(values_of(data) == numbers_of(bytes, 255)) << "the pixels differ";
}

class WithDatasets : public WithFiles {
 protected:
  /// Makes the folders in `name` too.
  std::filesystem::path put(const std::string& name, std::string_view bytes) const {
    create_directories((folder.path() / name).parent_path());
    return folder.write(name, bytes);
  }
  Dataset open(const std::filesystem::path& path) { return Dataset::read(folder.path() / path, options, monitor); }
  Dataset read(std::string_view bytes) { return open(file(bytes)); }

  testing::AssertionResult path_refused(const std::filesystem::path& path, Phrases phrases) {
    const auto call = [&] { open(path); };
    const testing::AssertionResult named = refuses(call, {path.string()});
    return named ? refuses(call, phrases) : named;
  }
  testing::AssertionResult refused(std::string_view bytes, Phrases phrases) {
    return path_refused(file(bytes), phrases);
  }

  DatasetOptions options;
};

}  // namespace haarflow::test
