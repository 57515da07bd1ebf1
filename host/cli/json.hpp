#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace haarflow::cli {

using Json = nlohmann::ordered_json;

/// Strict JSON even if a path is not UTF-8.
inline std::string to_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

}  // namespace haarflow::cli
