// The marks that headers and row labels leave in a table. Spans of rows are not empty, unless stated.
#pragma once

#include <span>

#include "host/io/text_sample.hpp"

namespace haarflow {

Index filled_cells(const SampleRow& row);

/// Whether the first column has whole numbers in quotes, unlike the values, as R writes its row names.
bool starts_with_quoted_numbers(std::span<const SampleRow> rows);

/// Whether the first column is like R's row names or pandas' index: text, quoted unlike the values, or counting.
bool starts_with_labels(std::span<const SampleRow> rows);

/// Whether the first column has distinct whole numbers beside fractions, as a shuffled or filtered index has.
bool may_start_with_index(std::span<const SampleRow> rows);

/// Whether the numbers read 0, 1, 2 and so on, as pandas names columns. Empty fields may head an index, and other
/// columns may have names: words that do not come again in `below`, which may be empty.
bool counts_from_zero(const SampleRow& row, std::span<const SampleRow> below);

/// Whether all their numbers are whole, and the largest is `last`.
bool hold_counts_up_to(std::span<const SampleRow> rows, Index last);

/// Whether only `row` has its numbers in quotes.
bool alone_is_quoted(const SampleRow& row, std::span<const SampleRow> below);

/// Whether `row` has whole numbers that rise as years or wavelengths do, and no row below is like it.
bool alone_rises(const SampleRow& row, std::span<const SampleRow> below);

}  // namespace haarflow
