// The marks that headers and row labels leave in a table. No span of rows may be empty.
#pragma once

#include <span>

#include "host/io/text_sample.hpp"

namespace haarflow {

Index filled_cells(const SampleRow& row);

/// Whether the first column is like R's row names or pandas' index: text, quoted unlike the values, or counting.
bool starts_with_labels(std::span<const SampleRow> rows);

/// Whether the fields read 0, 1, 2 and so on, after the empty one that may head an index.
bool counts_from_zero(const SampleRow& row);

/// Whether all their numbers are whole, and the largest is `last`.
bool hold_counts_up_to(std::span<const SampleRow> rows, Index last);

/// Whether only `row` has its numbers in quotes.
bool alone_is_quoted(const SampleRow& row, std::span<const SampleRow> below);

/// Whether only `row` has whole numbers, and they rise as years or wavelengths do.
bool alone_rises(const SampleRow& row, std::span<const SampleRow> below);

}  // namespace haarflow
