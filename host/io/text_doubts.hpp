#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/io/text_dialect.hpp"

namespace haarflow {

/// Follows the less likely readings that a table of valid numbers may have, and that only all of its rows can rule out.
class TextDoubts {
 public:
  /// Both must outlive it.
  TextDoubts(const TextDialect& dialect, const TextContext& context);

  /// Takes the next row, complete or not.
  void see(const Line& line, std::span<const Field> fields);
  /// Takes the values of that row, if it is complete.
  void see_values(std::span<const double> values);
  /// Warns of each reading that is still open after the last row. See TextLines for `tight_comment`.
  void warn_of_open_ones(const Line& tight_comment) const;

 private:
  void watch_points(std::span<const Field> fields);
  void watch_labels(const Line& line, std::span<const Field> fields);
  void watch_headers(const Line& line, std::span<const Field> fields);
  bool ends_in_totals() const;

  const TextDialect& dialect_;
  const TextContext& context_;
  Index rows_ = 0;

  bool may_have_index_;  ///< The first column that is read counts from 0 or from 1.
  Index first_value_ = 0;

  bool may_group_by_spaces_;  ///< 2 664 for 2664.

  bool may_group_by_points_;  ///< 2.664 for 2664.
  bool has_ungrouped_ = false;
  std::string first_grouped_;

  Index summary_line_ = 0;  ///< The first row with a label such as "Total".
  std::string summary_label_;

  bool may_have_inner_header_;  ///< Rows that read 0, 1, 2 and so on are the only ones without a fraction.
  Index inner_header_line_ = 0;

  Index last_line_ = 0;
  Index values_line_ = 0;            ///< Of last_values_.
  std::vector<double> last_values_;  ///< The last complete row.
  std::vector<double> sums_;         ///< Of the complete rows above it.
};

}  // namespace haarflow
