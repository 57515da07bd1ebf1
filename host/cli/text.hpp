// Pieces of what the commands print for people.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "haarflow/output.hpp"
#include "host/core/format_seconds.hpp"
#include "host/io/quote.hpp"

namespace haarflow::cli {

/// Such as "412 k".
std::string format_rate(double per_second);

/// A dash for NaN.
std::string format_fixed(double value, int decimals);

/// 10^exponent to three digits, such as "3.16e-1787", past the range of a double too. A dash for NaN.
std::string format_power_of_ten(double exponent);

/// Such as "1 block" or "3 blocks".
std::string counted(std::int64_t count, std::string_view noun);

/// Broken at spaces into lines of 80 characters, each with its line feed.
std::string paragraph(std::string text);

/// The lines that name a run folder and its report.
std::string wrote_folder(const std::filesystem::path& folder, const OutputOptions& output);

}  // namespace haarflow::cli
