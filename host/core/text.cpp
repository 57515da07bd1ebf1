#include "host/core/common.hpp"

namespace haarflow {
namespace {

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

/// The length of the UTF-8 character that `bytes` starts with; 0 if there is none, or it is hidden and must not be.
std::size_t length_of_first(std::string_view bytes, bool may_be_hidden) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return may_be_hidden || (lead >= ' ' && lead != 0x7F) ? 1 : 0;
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || bytes.size() < length) return 0;
  char32_t code = lead & (0x7F >> length);
  for (const char byte : bytes.substr(1, length - 1)) {
    if (!is_continuation(byte)) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr char32_t kFirstOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto within = [&](char32_t low, char32_t high) { return code >= low && code <= high; };
  const bool valid = within(kFirstOfLength[length], 0x10FFFF) && !within(0xD800, 0xDFFF);
  // Controls, spaces, separators, the marks that reorder text, and those of an option.
  const bool invisible = code <= 0xA0 || within(0x2000, 0x200F) || within(0x2028, 0x202F) || within(0x205F, 0x206F) ||
                         code == 0xFEFF || within(U'⟨', U'⟩');
  return valid && (may_be_hidden || !invisible) ? length : 0;
}

std::string escaped(std::string_view bytes, bool may_be_hidden) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = length_of_first(bytes, may_be_hidden);
    if (length > 0) {
      text += bytes.substr(0, length);
    } else {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
    }
    bytes.remove_prefix(length > 0 ? length : 1);
  }
  return text;
}

}  // namespace

std::string printable(std::string_view bytes) { return escaped(bytes, false); }

std::string valid_utf8(std::string_view bytes) { return escaped(bytes, true); }

std::string quote(std::string_view bytes) {
  constexpr std::size_t kLongest = 40;
  std::size_t cut = kLongest;
  if (bytes.size() <= cut) return fmt::format("'{}'", printable(bytes));
  while (cut > kLongest - 3 && is_continuation(bytes[cut])) --cut;
  return fmt::format("'{}...'", printable(bytes.substr(0, cut)));
}

std::string format_seconds(double seconds) {
  if (seconds < 10) return fmt::format("{:.2f} s", seconds);
  if (seconds > 100 * 3600) return fmt::format("{:.0f} days", seconds / (24 * 3600));
  const auto whole = static_cast<int>(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

}  // namespace haarflow
