// The cells, fields and lines of a text table.
#pragma once

#include <iconv.h>
#include <deque>
#include "host/formats/bytes.hpp"

namespace haarflow {

enum class CellKind {
  kMissing,    ///< Empty, or a mark such as NA.
  kNumber,     ///< With a decimal point or a decimal comma; or an infinity.
  kFormatted,  ///< Digits with other signs: 1,234.5 or 12% or $5.
  kCode,       ///< Starts like a number, but has letters or is a date: 5 kg or 2024-01-31.
  kWord,       ///< Has a letter before any digit, or no digit.
};

CellKind kind_of(std::string_view text);
inline bool is_numeric(CellKind kind) { return kind == CellKind::kNumber || kind == CellKind::kFormatted; }
inline bool is_text(CellKind kind) { return kind == CellKind::kWord || kind == CellKind::kCode; }

/// The nearest double, if all of `text` is a number with that decimal mark, NaN or an infinity.
std::optional<double> parse_number(std::string_view text, char decimal);

/// The same for numbers as people write them too: with a currency or percent sign, which is passed over, with thousands
/// separators, or with Fortran's D for the exponent.
std::optional<double> parse_written(std::string_view text, char decimal);

/// The currency or percent sign before or after a number; or empty.
std::string_view unit_of(std::string_view text);

/// True or false, in any case.
std::optional<bool> parse_boolean(std::string_view text);

/// An ASCII letter, or the first byte of a character beyond ASCII that is not among the signs, spaces and currencies.
bool starts_letter(char c);

/// Digits and nothing else.
bool is_whole_number(std::string_view text);

/// What 1 in the last digit of a number stands for.
double last_digit(std::string_view number, char decimal);

/// The digits of a number's significand, from the first that is not 0.
int significant_digits(std::string_view number);

/// Such as #N/A or #DIV/0!, which must not pass for the start of a comment.
bool starts_with_spreadsheet_error(std::string_view text);

/// Empty, or a mark for a missing value such as NA, NaN, null or ?.
bool is_missing(std::string_view text);

/// Why a cell is not a finite number of a column with this unit, and the way out. It follows the cell in a message.
std::string_view explain_bad_number(std::string_view text, char decimal, std::string_view unit);

/// Changes ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);

// The fields of one line of delimited text.

/// As a delimiter: any run of spaces and tabs.
inline constexpr char kSpaces = ' ';

struct TextField {
  std::string_view text;  ///< Without its quotes and the spaces around it. An escaped quote stays so.
  bool quoted = false;
};

/// The text, with each "" or \" made a quote.
std::string unescaped(const TextField& field);

/// Without spaces, tabs and no-break spaces at either end.
std::string_view trim(std::string_view text);

/// The place of the quote that closes the one at `open`, or npos. A quote in the field is doubled or, as R has it, \".
std::size_t closing_quote(std::string_view line, std::size_t open);

/// Overwrites `fields` with views of `line`. Returns false if a quote is not closed, or text follows a closing quote;
/// `fields` then ends with the rest of the line.
bool split_fields(std::string_view line, char delimiter, std::vector<TextField>& fields);

/// Does what split_fields() does, and parses the fields in the same pass, if the line has just `values.size()` of them
/// and each is one to six digits. Otherwise it returns false, and leaves both in any state.
bool split_small_integers(std::string_view line, char delimiter, std::vector<TextField>& fields,
                          std::span<double> values);

/// The number of fields, less the empty ones that trailing delimiters leave.
Index filled_width(std::span<const TextField> fields);

// The lines of a text.

/// The rows that a table is judged by.
inline constexpr Index kSampleRows = 1000;

inline bool is_utf16(std::string_view start) { return start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF"); }

struct Line {
  enum class Kind { kBlank, kEmptyRow, kHash, kContent };

  std::string text;            ///< Without its end.
  Index number = 0;            ///< From 1, as an editor counts.
  Kind kind = Kind::kContent;  ///< An empty row has only delimiters. One that starts with # is a comment or a row.
};

/// LF, CRLF and CR each end a line, except in a quoted field, where they become LF. UTF-16 with its byte-order mark
/// becomes UTF-8, and anything else passes as it is, since numbers are ASCII in every code page.
class TextLines {
 public:
  explicit TextLines(ByteStream& stream);

  /// The line that is `ahead` lines after the next, or null past the end. It is valid until it is taken.
  const Line* peek(Index ahead);
  /// The next kSampleRows lines of content, or as many as start within 4 MiB, and the others among them.
  std::vector<const Line*> peek_sample();
  /// Takes the next line; false at the end.
  bool take(Line& line);

 private:
  std::string_view unread();
  bool append_line(Line& line);
  bool read(Line& line);

  ByteStream& stream_;
  std::unique_ptr<void, int (*)(iconv_t)> converter_;
  std::string decoded_;
  std::string_view unread_;
  std::deque<Line> ahead_;
  Index lines_read_ = 0;
};

}  // namespace haarflow
