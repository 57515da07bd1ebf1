// How a table is written, as its first lines show.
#pragma once

#include <optional>
#include <vector>

#include "host/io/text_header.hpp"
#include "host/io/text_response.hpp"

namespace haarflow {

struct TextDialect {
  char delimiter = kSpaces;
  char decimal = '.';
  TextHeader header = TextHeader();
  std::vector<Index> columns = {};  ///< Those that are read as numbers; at least one.
  std::vector<Index> margins = {};  ///< Left out unsaid, for having neither name nor values; they must stay empty.
  std::vector<Index> labels = {};   ///< Left out as text or row labels.
  std::optional<ClassColumn> classes = {};  ///< The response, if it is not the last of `columns`.
};

/// Takes the titles and the header, and leaves at least one line. It warns of the columns that it leaves out.
TextDialect detect_dialect(TextLines& lines, const TextContext& context);

}  // namespace haarflow
