#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace haarflow {

/// A value in run.json. `std::monostate` and NaN are null.
using RecordValue = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string,
                                 std::vector<std::string>, std::vector<std::int64_t>, std::vector<double>>;
using RecordFields = std::vector<std::pair<std::string, RecordValue>>;

}  // namespace haarflow
