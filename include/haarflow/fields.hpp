#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "haarflow/group.hpp"

namespace haarflow {

struct Array;
struct Shard;

/// One member of a struct of options or of results, as that struct's fields() describes it. An option's flag, TOML key,
/// Python argument and entry in run.json all come from this; so do a result's CSV column, JSON key and Python
/// attribute.
struct Field {
  std::string_view name;
  std::variant<bool*, int*, std::int64_t*, std::uint64_t*, double*, std::string*, std::filesystem::path*, Group*,
               Array*, std::optional<bool>*, std::optional<std::int64_t>*, std::optional<double>*,
               std::optional<Shard>*, std::vector<std::int64_t>*, std::vector<double>*, std::vector<std::string>*,
               std::vector<Group>*>
      value;
  /// For --help, which adds the default unless this ends with one in brackets. An option without it has no flag.
  std::string_view help = {};
};

using Fields = std::vector<Field>;

/// All but the named ones.
inline Fields without(Fields fields, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names)
    std::erase_if(fields, [&](const Field& field) { return field.name == name; });
  return fields;
}

}  // namespace haarflow
