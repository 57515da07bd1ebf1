#pragma once

#include <span>

#include "host/io/array_reader.hpp"
#include "host/io/text_dialect.hpp"

namespace haarflow {

/// Follows the other readings that a table of valid numbers may have, and that only all of its rows can rule out.
class TextDoubts {
 public:
  /// `stream` and `dialect` must outlive it.
  TextDoubts(ByteStream& stream, const TextDialect& dialect, const ReadOptions& options);

  /// Takes the next row, whose first value is `first`. Refuses it if another reading is the likelier one.
  void see(const Line& line, std::span<const Field> fields, double first);
  /// Warns of each reading that is still open after the last row.
  void warn_of_open_ones() const;

 private:
  void watch_commas(const Line& line, std::span<const Field> fields);
  void watch_points(std::span<const Field> fields);

  ByteStream& stream_;
  const TextDialect& dialect_;
  Index rows_ = 0;

  bool may_be_one_column_;  ///< 1,5 for 1.5.

  bool may_have_index_;  ///< The first column counts from 0 or from 1.
  double first_value_ = 0;

  bool may_group_by_points_;  ///< 2.664 for 2664.
  bool has_ungrouped_ = false;
  std::string first_grouped_;
};

}  // namespace haarflow
