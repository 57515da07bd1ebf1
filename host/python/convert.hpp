// Values between Python and C++.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "haarflow/cluster.hpp"
#include "haarflow/group.hpp"
#include "haarflow/output.hpp"

namespace haarflow::python {

namespace nb = nanobind;

// Each overwrites `value`, or throws InvalidArgument with the argument's `name`.
void from_python(nb::handle given, const char* name, bool& value);
void from_python(nb::handle given, const char* name, int& value);
void from_python(nb::handle given, const char* name, std::int64_t& value);
void from_python(nb::handle given, const char* name, std::uint64_t& value);
void from_python(nb::handle given, const char* name, double& value);
void from_python(nb::handle given, const char* name, std::string& value);
void from_python(nb::handle given, const char* name, std::filesystem::path& value);
void from_python(nb::handle given, const char* name, Group& value);
void from_python(nb::handle given, const char* name, Shard& value);  ///< From (I, N).
// One item stands for a list of it, and None for an empty one.
void from_python(nb::handle given, const char* name, std::vector<std::int64_t>& values);
void from_python(nb::handle given, const char* name, std::vector<double>& values);
void from_python(nb::handle given, const char* name, std::vector<std::string>& values);

template <class T>
void from_python(nb::handle given, const char* name, std::optional<T>& value) {
  value.reset();
  if (!given.is_none()) from_python(given, name, value.emplace());
}

std::filesystem::path to_path(nb::handle given, const char* name);

nb::object to_python(std::string_view text);
inline nb::object to_python(const std::string& text) { return to_python(std::string_view(text)); }
inline nb::object to_python(const char* text) { return to_python(std::string_view(text)); }
inline nb::object to_python(Group group) { return to_python(name_of(group)); }
inline nb::object to_python(Shard shard) { return nb::make_tuple(shard.index, shard.count); }
nb::object to_python(const std::filesystem::path& path);

template <class T>
  requires std::is_arithmetic_v<T>
nb::object to_python(T value) {
  return nb::cast(value);
}

template <class T>
nb::object to_python(const std::optional<T>& value) {
  return value ? to_python(*value) : nb::none();
}

template <class T>
nb::object to_python(const std::vector<T>& values) {
  nb::list list;
  for (const T& value : values) list.append(to_python(value));
  return list;
}

// NumPy arrays that take over the memory. An Array that was not asked for is None.
nb::object to_numpy(Array&& array);
nb::object to_numpy(std::vector<double>&& values);
nb::object to_numpy(std::vector<std::int64_t>&& values);

/// `field` of each row: a NumPy array if it is a number, and else a list.
template <class Row, class Field>
nb::object column(const std::vector<Row>& rows, const Field& field) {
  using T = std::decay_t<std::invoke_result_t<Field, const Row&>>;
  std::vector<T> values;
  values.reserve(rows.size());
  for (const Row& row : rows) values.push_back(std::invoke(field, row));
  if constexpr (std::is_same_v<T, double> || std::is_same_v<T, std::int64_t>) {
    return to_numpy(std::move(values));
  } else {
    return to_python(values);
  }
}

struct Entry {
  Entry(const char* key, nb::object given) : name(key), value(std::move(given)) {}
  template <class T>
    requires(!std::is_base_of_v<nb::object, T>)
  Entry(const char* key, const T& given) : name(key), value(to_python(given)) {}

  const char* name;
  nb::object value;
};

nb::dict dict_of(std::initializer_list<Entry> entries);

}  // namespace haarflow::python
