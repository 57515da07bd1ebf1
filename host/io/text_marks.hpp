// The delimiter and the decimal mark of a text. Each is refused if two are equally likely.
#pragma once

#include <span>

#include "host/io/text_sample.hpp"

namespace haarflow {

char detect_delimiter(std::span<const Line* const> lines, const TextContext& context);

/// For rows of data that commas split, with no header to count the columns. Objects to whole numbers that pair up like
/// the two sides of decimal commas, as in 1,05,-0,25.
void check_commas_part_fields(std::span<const SampleRow> rows, const TextContext& context);

/// Judges by the given columns of rows of data.
char detect_decimal(std::span<const SampleRow> rows, std::span<const Index> columns, char delimiter,
                    const TextContext& context);

}  // namespace haarflow
