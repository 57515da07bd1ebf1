// How the library's messages are worded, for those who show them.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "haarflow/export.hpp"

namespace haarflow {

/// Inside the library a message marks an option by its name in the structs: "⟨no_bounds⟩". Each front end has a
/// function that spells such a name as its users know it.
using Spelling = std::string (*)(std::string_view option);
inline constexpr std::string_view kOptionStart = "⟨";
inline constexpr std::string_view kOptionEnd = "⟩";

/// Such as "--no-bounds". This is the default.
inline std::string as_flag(std::string_view option) {
  std::string flag = "--" + std::string(option);
  std::replace(flag.begin(), flag.end(), '_', '-');
  return flag;
}

/// Leaves the spelling to someone else.
inline std::string as_marked(std::string_view option) {
  return std::string(kOptionStart).append(option).append(kOptionEnd);
}

inline std::string spell(std::string_view marked, Spelling spelling = as_flag) {
  std::string text;
  while (true) {
    const std::size_t start = marked.find(kOptionStart);
    const std::size_t end = marked.find(kOptionEnd, start);
    if (end == std::string_view::npos) return text.append(marked);
    const std::size_t name = start + kOptionStart.size();
    text.append(marked.substr(0, start)).append(spelling(marked.substr(name, end - name)));
    marked.remove_prefix(end + kOptionEnd.size());
  }
}

/// Users' bytes, with control characters, invisible characters, invalid UTF-8 and an option's marks written as \xNN.
HAARFLOW_API std::string printable(std::string_view bytes);
/// The same, cut to about 40 bytes, in single quotes.
HAARFLOW_API std::string quote(std::string_view bytes);
/// Such as "0.82 s" or "3 h 05 min".
HAARFLOW_API std::string format_seconds(double seconds);

}  // namespace haarflow
