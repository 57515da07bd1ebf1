// The delimiter and the decimal mark of a text. Each is refused if two are equally likely.
#pragma once

#include <span>

#include "host/io/text_sample.hpp"

namespace haarflow {

char detect_delimiter(std::span<const Line* const> lines, const TextContext& context);

/// Judges by the given columns of rows of data.
char detect_decimal(std::span<const SampleRow> rows, std::span<const Index> columns, char delimiter,
                    const TextContext& context);

}  // namespace haarflow
