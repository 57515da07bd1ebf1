#include "host/core/fields.hpp"

#include "haarflow/cluster.hpp"

namespace haarflow {
namespace {

template <class T>
RecordValue value_of(const T& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? value_of(*value) : RecordValue();
  } else if constexpr (std::is_convertible_v<T, std::string>) {
    return value.empty() ? RecordValue() : RecordValue(std::string(value));
  } else if constexpr (std::is_same_v<T, Group>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<T, std::vector<Group>>) {
    std::vector<std::string> names(value.size());
    std::ranges::transform(value, names.begin(), name_of);
    return names;
  } else if constexpr (std::is_same_v<T, Shard>) {
    return fmt::format("{}/{}", value.index, value.count);
  } else {
    return value;
  }
}

}  // namespace

RecordFields values_of(const Fields& fields, const std::string& prefix) {
  RecordFields values;
  for (const Field& field : fields) {
    const auto add = [&]<class T>(const T* value) {
      if constexpr (!std::is_same_v<T, Array>) values.emplace_back(prefix + std::string(field.name), value_of(*value));
    };
    std::visit(add, field.value);
  }
  return values;
}

}  // namespace haarflow
