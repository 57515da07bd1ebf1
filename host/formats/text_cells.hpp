// The cells, fields and lines of a text table.
#pragma once

#include <iconv.h>
#include <deque>
#include "host/formats/bytes.hpp"

namespace haarflow {

enum class CellKind {
  kMissing,    ///< Empty, or a mark such as NA.
  kNumber,     ///< With a decimal point or a decimal comma; or an infinity.
  kFormatted,  ///< A number in a form that is not read: 1,234.5 or 12% or $5.
  kCode,       ///< Starts like a number, but has letters or is a date: 5 kg or 2024-01-31.
  kWord,       ///< Has a letter before any digit, or no digit.
};

CellKind kind_of(std::string_view text);
inline bool is_numeric(CellKind kind) { return kind == CellKind::kNumber || kind == CellKind::kFormatted; }
inline bool is_text(CellKind kind) { return kind == CellKind::kWord || kind == CellKind::kCode; }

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

// The fields of one line of delimited text.

/// As a delimiter: any run of spaces and tabs.
inline constexpr char kSpaces = ' ';

struct TextField {
  std::string_view text;  ///< Without its quotes and the spaces around it. A doubled quote stays doubled.
  bool quoted = false;
};

/// The text, with each doubled quote made single.
std::string unescaped(const TextField& field);

/// Without spaces, tabs and no-break spaces at either end.
std::string_view trim(std::string_view text);

/// The place of the quote that closes the one at `open`, or npos.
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

/// iconv's name for the UTF-16 that a file starts with, or null if it is not UTF-16.
const char* utf16_encoding(std::string_view start);

/// The text of a stream as UTF-8. Anything but UTF-16 passes as it is, since numbers are ASCII in every code page.
class TextDecoder {
 public:
  explicit TextDecoder(ByteStream& stream);

  /// The next bytes, without taking them: at least one, or none at the end. Valid until the next peek().
  std::string_view peek();
  void skip(Index count) { begin_ += count; }

 private:
  void refill();

  ByteStream& stream_;
  std::unique_ptr<void, int (*)(iconv_t)> converter_;
  std::string text_;
  Index begin_ = 0;
};

struct Line {
  std::string text;                    ///< Without its end.
  Index number = 0;                    ///< From 1, as an editor counts.
  std::vector<Index> empty_rows = {};  ///< The lines of nothing but delimiters since the line before.
};

/// The lines of a text that are not blank, empty rows or # comments. LF, CRLF and CR each end a line, except in a
/// quoted field, where they become a space.
class TextLines {
 public:
  explicit TextLines(ByteStream& stream) : file_(stream.file()), decoder_(stream) {}

  /// The line that is `ahead` lines after the next, or null past the end. It is valid until it is taken.
  const Line* peek(Index ahead);
  /// The next lines that a table is judged by: 1000, or as many as start within 4 MiB.
  std::vector<const Line*> peek_sample();
  /// Takes the next line; false at the end.
  bool take(Line& line);
  /// Those of Line::empty_rows that end the text, once it has ended.
  std::vector<Index> take_last_empty_rows() { return std::exchange(empty_rows_, {}); }
  /// The last comment so far with no space after its #, which may be a row whose label starts so; or an empty line.
  const Line& last_tight_comment() const { return last_tight_comment_; }
  /// The last comment above the first line, without its #; or an empty line.
  const Line& opening_comment() const { return opening_comment_; }

 private:
  bool append_line(Line& line);
  bool read_content(Line& line);

  const StoredFile& file_;
  TextDecoder decoder_;
  std::deque<Line> ahead_;
  Line last_tight_comment_;
  Line opening_comment_;
  std::vector<Index> empty_rows_;
  bool has_content_ = false;
  Index lines_read_ = 0;
};

}  // namespace haarflow
