// The values of options and results, as run.json holds them.
#pragma once

#include "haarflow/fields.hpp"
#include "host/core/common.hpp"

namespace haarflow {

/// A value in run.json. `std::monostate` and NaN are null.
using RecordValue = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string,
                                 std::vector<std::string>, std::vector<std::int64_t>, std::vector<double>>;
using RecordFields = std::vector<std::pair<std::string, RecordValue>>;

/// Values of one type differ just if their texts do. Null is empty.
inline std::string text_of(const RecordValue& value) {
  return std::visit(
      []<class Value>(const Value& item) {
        if constexpr (std::is_same_v<Value, std::monostate>) {
          return std::string();
        } else {
          return fmt::format("{}", item);
        }
      },
      value);
}

/// A file or an array that was read to its end, as run.json records it.
struct SourceFile {
  std::string path;    ///< As the user gave it.
  std::string sha256;  ///< Of the bytes as stored, before any gunzip; lower-case hexadecimal.
  Index bytes = 0;
  RecordFields table = {};  ///< If it was read as a table: the rows and columns that were used, and the others.
};

inline RecordValue path_field(const std::optional<SourceFile>& file) { return file ? file->path : RecordValue(); }

/// The values as run.json has them, each name behind `prefix`. What is unset or an empty text is null, and arrays are
/// left out.
RecordFields values_of(const Fields& fields, const std::string& prefix);

/// The same of a struct that has fields(), but for the named ones.
template <class Struct>
RecordFields values_of(const Struct& value, std::initializer_list<std::string_view> left_out = {}) {
  return values_of(without(const_cast<Struct&>(value).fields(), left_out), "");
}

inline RecordFields joined(std::initializer_list<RecordFields> parts) {
  RecordFields all;
  for (const RecordFields& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

/// Those that there are.
inline std::vector<SourceFile> sources_of(std::initializer_list<std::optional<SourceFile>> given) {
  std::vector<SourceFile> sources;
  for (const auto& source : given) {
    if (source) sources.push_back(*source);
  }
  return sources;
}

}  // namespace haarflow
