#pragma once

#include <fmt/format.h>

#include <set>

#include "host/core/monitor.hpp"
#include "host/io/columns.hpp"

namespace haarflow {

/// The rows that were left out for a missing value, in memory that does not grow with their number.
class MissingRows {
 public:
  /// Notes a missing value. `row` counts from 1, and never falls.
  void add(Index row, Index column) {
    columns_.insert(column);
    if (row == last_) return;
    last_ = row;
    if (++count_ <= kRowsNamed) first_.push_back(row);
  }

  /// `unit` is what a row is called: "line" or "row".
  void warn_of_them(const ArrayReader& reader, std::string_view unit, Index rows_kept, const Monitor& monitor) const {
    if (count_ == 0) return;
    const std::vector<Index> columns(columns_.begin(), columns_.end());
    warn(monitor, fmt::format("{}: left out {} of {} rows for a missing value in {}: {}{} {}{}", reader.name(), count_,
                              count_ + rows_kept, list_columns(columns, reader.layout().column_names), unit,
                              count_ > 1 ? "s" : "", fmt::join(first_, ", "),
                              count_ > kRowsNamed ? fmt::format(" and {} more", count_ - kRowsNamed) : ""));
  }

 private:
  static constexpr Index kRowsNamed = 20;

  Index count_ = 0;
  Index last_ = 0;
  std::vector<Index> first_;
  std::set<Index> columns_;
};

}  // namespace haarflow
