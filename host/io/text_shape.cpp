#include "host/io/text_shape.hpp"

#include <map>

#include "host/io/text_patterns.hpp"

namespace haarflow {

TextShape::TextShape(std::span<const SampleRow> rows) {
  const bool any_numbers = std::ranges::any_of(rows, &SampleRow::has_numbers);
  const auto counts = [&](const SampleRow& row) { return !any_numbers || row.has_numbers(); };
  // A line with words may be a title, and one that counts a header, so they weigh less. Among equals the earliest wins.
  std::map<Index, Index> weights;
  for (const SampleRow& row : rows) {
    if (counts(row)) weights[row.size()] += row.count(CellKind::kWord) > 0 || counts_from_zero(row, {}) ? 1 : 2;
  }
  for (const SampleRow& row : rows) {
    if (counts(row) && weights[row.size()] > weights[fields_]) fields_ = row.size();
  }
  votes_.resize(fields_);
  for (const SampleRow& row : rows) {
    if (!counts(row) || row.size() != fields_) continue;
    if (const Index width = std::max<Index>(filled_width(row.fields), 1); width > width_) {
      width_ = width;
      width_line_ = row.line->number;
    }
    for (Index i = 0; i < fields_; ++i) {
      if (row.kinds[i] == CellKind::kMissing) continue;
      votes_[i] += row.kinds[i] == CellKind::kNumber || row.kinds[i] == CellKind::kFormatted ? 1 : -1;
    }
  }
}

Index TextShape::count_in_numbers(const SampleRow& row, CellKind kind) const {
  Index count = 0;
  for (Index i = 0; i < std::min(row.size(), fields_); ++i) {
    if (votes_[i] >= 0 && row.kinds[i] == kind && !row.fields[i].text.empty()) ++count;
  }
  return count;
}

}  // namespace haarflow
