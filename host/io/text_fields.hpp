// One line of delimited text: its fields, and what each of them is.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace haarflow {

/// As a delimiter: any run of spaces and tabs.
inline constexpr char kSpaces = ' ';

struct Field {
  std::string_view text;  ///< Without its quotes and the spaces around it. A doubled quote stays doubled.
  bool quoted = false;
};

std::string_view trim(std::string_view text);

/// The first of semicolon, tab and comma that `line` has outside quotes, and otherwise kSpaces. The comma comes last
/// because beside either of the others it is a decimal comma.
char detect_delimiter(std::string_view line);

/// Overwrites `fields` with views of `line`. Returns false if a quote is not closed, or text follows a closing quote;
/// `fields` then ends with the rest of the line.
bool split_fields(std::string_view line, char delimiter, std::vector<Field>& fields);

/// The nearest double, if all of `text` is a decimal number, NaN or an infinity.
std::optional<double> parse_number(std::string_view text);

/// The digits of a number's significand, from the first that is not 0.
int significant_digits(std::string_view number);

/// Such as #N/A or #DIV/0!, which must not pass for the start of a comment.
bool starts_with_spreadsheet_error(std::string_view text);

/// Empty, or a mark for a missing value such as NA, NaN, null or ?.
bool is_missing(std::string_view text);

/// Whether `text` can only be a name or a label: it has a letter before any digit, and is no kind of value.
bool is_word(std::string_view text);

/// Why a field is not a finite number, and the way out. It follows the quoted field in a message.
std::string_view explain_bad_number(std::string_view text);

}  // namespace haarflow
