// How a table is written, as its first lines show.
#pragma once

#include <string>
#include <vector>

#include "host/io/text_fields.hpp"
#include "host/io/text_lines.hpp"

namespace haarflow {

struct TextDialect {
  char delimiter = kSpaces;
  Index columns = 0;
  Index first_line = 0;                 ///< The line that set the number of columns.
  std::vector<std::string> names = {};  ///< From the header; empty if there is none.
};

/// Takes the header, if there is one, and leaves at least one line. A first line that could be either names or data is
/// refused, or draws a warning that says how it was read.
TextDialect detect_dialect(TextLines& lines, ByteStream& stream);

/// split_fields(), refusing broken quotes.
void split_line(const Line& line, char delimiter, const StoredFile& file, std::vector<Field>& fields);

/// Such as "column 3 ('mass')", for `column` from 0. `names` may be empty.
std::string describe_column(Index column, const std::vector<std::string>& names);

}  // namespace haarflow
