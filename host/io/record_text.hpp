#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <type_traits>

#include "host/io/record_fields.hpp"

namespace haarflow {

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

}  // namespace haarflow
