// What stands above the first row of data: titles, and a header.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/io/text_sample.hpp"

namespace haarflow {

struct TextHeader {
  Index lines = 0;                      ///< Of the sample, above the first row of data. At least one is left.
  Index width = 0;                      ///< The fields of a row, less those that only trailing delimiters make.
  Index width_line = 0;                 ///< A line that has this width.
  std::vector<std::string> names = {};  ///< (width); or empty if there is no header.
  Index label_columns = 0;              ///< The first columns, which the header marks as row labels.
};

/// Warns of each line that it passes over, and refuses one that could be either names or data.
TextHeader find_header(std::span<const SampleRow> rows, char delimiter, const TextContext& context);

}  // namespace haarflow
