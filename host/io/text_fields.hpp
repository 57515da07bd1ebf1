// The fields of one line of delimited text.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// As a delimiter: any run of spaces and tabs.
inline constexpr char kSpaces = ' ';

struct Field {
  std::string_view text;  ///< Without its quotes and the spaces around it. A doubled quote stays doubled.
  bool quoted = false;
};

/// The text, with each doubled quote made single.
std::string unescaped(const Field& field);

/// Without spaces, tabs and no-break spaces at either end.
std::string_view trim(std::string_view text);

/// The place of the quote that closes the one at `open`, or npos.
std::size_t closing_quote(std::string_view line, std::size_t open);

/// Overwrites `fields` with views of `line`. Returns false if a quote is not closed, or text follows a closing quote;
/// `fields` then ends with the rest of the line.
bool split_fields(std::string_view line, char delimiter, std::vector<Field>& fields);

/// Does what split_fields() does, and parses the fields in the same pass, if the line has just `values.size()` of them
/// and each is one to six digits. Otherwise it returns false, and leaves both in any state.
bool split_small_integers(std::string_view line, char delimiter, std::vector<Field>& fields, std::span<double> values);

/// The number of fields, less the empty ones that trailing delimiters leave.
Index filled_width(std::span<const Field> fields);

}  // namespace haarflow
