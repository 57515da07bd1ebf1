// What the response of a regression shows of a text table, and how its cells are read.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/io/text_sample.hpp"

namespace haarflow {

/// Whether the response is given by a name that just one of the rows holds. The table then has a header.
bool names_response(std::span<const SampleRow> rows, const ReadOptions& options);

/// Whether the classes are given by number, `below` has two of them, and `row` has a word that is neither.
bool alone_has_its_class(const SampleRow& row, std::span<const SampleRow> below, const ReadOptions& options);

/// Refuses a response that is mostly text, and lists some of it. `names` may be empty.
void check_holds_numbers(std::span<const SampleRow> rows, Index column, const std::vector<std::string>& names,
                         const TextContext& context);

/// A response that holds classes.
class ClassColumn {
 public:
  ClassColumn(std::span<const SampleRow> rows, Index column);

  Index column() const { return column_; }
  /// Whether a cell is missing. "none" is a class. So is "-", as beside "+", unless the rows had two others.
  bool is_gap(std::string_view text) const;

 private:
  Index column_;
  bool has_two_others_;
};

}  // namespace haarflow
