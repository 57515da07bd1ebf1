#include "host/report/notation.hpp"

#include <fmt/format.h>

#include <cmath>

#include "host/io/quote.hpp"

namespace haarflow::figures {
namespace {

constexpr const char* kDash = "–";
constexpr const char* kNoBreakSpace = "\u00A0";

struct Marks {
  std::string_view begin;
  std::string_view end;
};

/// Scripts do not nest, but may hold italics.
std::string translate(std::string_view notation, Marks italic, Marks raised, Marks lowered) {
  std::string text;
  bool in_italics = false;
  std::string_view script_end;
  for (std::size_t i = 0; i < notation.size(); ++i) {
    const char c = notation[i];
    if (c == '$') {
      in_italics = !in_italics;
      text += in_italics ? italic.begin : italic.end;
    } else if ((c == '^' || c == '_') && notation.substr(i + 1).starts_with('{')) {
      const Marks& script = c == '^' ? raised : lowered;
      text += script.begin;
      script_end = script.end;
      ++i;
    } else if (c == '}') {
      text += script_end;
    } else {
      text += c;
    }
  }
  return text;
}

std::string escape_marks(std::string_view text) {
  std::string html;
  for (const char c : text) {
    if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
      html += c;
    } else {
      html += fmt::format("&#{};", static_cast<int>(c));
    }
  }
  return html;
}

std::string with_minus(const std::string& number) { return number.starts_with('-') ? "−" + number.substr(1) : number; }

}  // namespace

std::string to_gnuplot(std::string_view notation) {
  std::string text = translate(notation, {"{/:Italic ", "}"}, {"^{", "}"}, {"_{", "}"});
  std::erase_if(text, [](char c) {
    return static_cast<unsigned char>(c) < ' ' || std::string_view("'\"`@\\").find(c) != std::string_view::npos;
  });
  return "'" + text + "'";
}

std::string to_html(std::string_view notation) {
  return translate(escape_marks(notation), {"<i>", "</i>"}, {"<sup>", "</sup>"}, {"<sub>", "</sub>"});
}

std::string to_plain(std::string_view notation) { return translate(notation, {}, {"^", ""}, {"_", ""}); }

std::string escape_html(std::string_view bytes) { return escape_marks(printable(bytes)); }

std::string number_text(double value, int digits) {
  if (std::isnan(value)) return kDash;
  if (std::isinf(value)) return value > 0 ? "∞" : "−∞";
  if (value == 0) return "0";
  const std::string rounded = fmt::format("{:.{}e}", value, digits - 1);
  const std::size_t e = rounded.find('e');
  const int exponent = std::stoi(rounded.substr(e + 1));
  if (exponent >= -3 && exponent < 5) return fixed_text(value, std::max(digits - 1 - exponent, 0));
  return fmt::format("{0}{1}×{1}10^{{{2}}}", with_minus(rounded.substr(0, e)), kNoBreakSpace, fixed_text(exponent, 0));
}

std::string fixed_text(double value, int decimals) {
  return std::isnan(value) ? kDash : with_minus(fmt::format("{:.{}f}", value, decimals));
}

std::string count_text(double value) {
  if (!(value >= 1e4 && value < 1e19)) return value >= 1e19 ? number_text(value) : fixed_text(value, 0);
  std::string text = fixed_text(value, 0);
  for (std::ptrdiff_t place = std::ssize(text) - 3; place > 0; place -= 3) text.insert(place, kNoBreakSpace);
  return text;
}

std::string counted(double count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count_text(count), count == 1 ? one : many);
}

}  // namespace haarflow::figures
