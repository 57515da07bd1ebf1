#include "host/cli/text.hpp"

#include <fmt/format.h>

#include <cmath>

namespace haarflow::cli {

std::string format_rate(double per_second) {
  for (const char* prefix : {"", " k", " M"}) {
    if (per_second < 999.5) return fmt::format("{:.3g}{}", per_second, prefix);
    per_second /= 1000;
  }
  return fmt::format("{:.3g} G", per_second);
}

std::string format_fixed(double value, int decimals) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, decimals);
}

std::string format_power_of_ten(double exponent) {
  if (std::isnan(exponent)) return "-";
  if (std::abs(exponent) < 300) return fmt::format("{:.3g}", std::pow(10, exponent));
  const double whole = std::floor(exponent);
  const std::string near = fmt::format("{:.2e}", std::pow(10, exponent - whole));  // It may round up to 1.00e+01.
  return fmt::format("{}e{:+.0f}", near.substr(0, 4), whole + (near.ends_with('1') ? 1 : 0));
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string paragraph(std::string text) {
  constexpr std::size_t kWidth = 80;
  for (std::size_t start = 0; text.size() - start > kWidth;) {
    std::size_t end = text.rfind(' ', start + kWidth);
    if (end == std::string::npos || end < start) end = text.find(' ', start);
    if (end == std::string::npos) break;
    text[end] = '\n';
    start = end + 1;
  }
  return text + '\n';
}

std::string wrote_folder(const std::filesystem::path& folder, const OutputOptions& output) {
  const std::filesystem::path page = folder / "report.html";
  std::string text = fmt::format("Wrote {}\n", printable(folder.string()));
  if (std::error_code ignored; !output.no_figures && exists(page, ignored)) {
    text += fmt::format("Report: {}\n", printable(page.string()));
  }
  return text;
}

}  // namespace haarflow::cli
