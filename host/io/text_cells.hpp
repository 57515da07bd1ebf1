// What one cell of a text table holds.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace haarflow {

enum class CellKind {
  kMissing,    ///< Empty, or a mark such as NA.
  kNumber,     ///< With a decimal point or a decimal comma; or an infinity.
  kFormatted,  ///< A number in a form that is not read: 1,234.5 or 12% or $5.
  kCode,       ///< Starts like a number, but has letters or is a date: 5 kg or 2024-01-31.
  kWord,       ///< Has a letter before any digit, or no digit.
};

CellKind kind_of(std::string_view text);

/// The nearest double, if all of `text` is a number with that decimal mark, NaN or an infinity.
std::optional<double> parse_number(std::string_view text, char decimal);

/// Digits and nothing else.
bool is_whole_number(std::string_view text);

/// Whether `mark` could be a thousands separator as well as a decimal mark, as in 1,234 but not 0,234 or 1,23.
bool could_be_grouped(std::string_view text, char mark);

/// The digits of a number's significand, from the first that is not 0.
int significant_digits(std::string_view number);

/// Such as #N/A or #DIV/0!, which must not pass for the start of a comment.
bool starts_with_spreadsheet_error(std::string_view text);

/// Empty, or a mark for a missing value such as NA, NaN, null or ?.
bool is_missing(std::string_view text);

/// Why a cell is not a finite number, and the way out. It follows the quoted cell in a message.
std::string_view explain_bad_number(std::string_view text, char decimal);

/// Changes ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);

}  // namespace haarflow
