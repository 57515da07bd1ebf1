#include "host/io/text_patterns.hpp"

#include <functional>

namespace haarflow {
namespace {

using Rows = std::span<const SampleRow>;

/// Fewer rows or columns may show a pattern by chance.
constexpr Index kFewestForPattern = 3;

bool quotes_all(const SampleRow& row) {
  return std::ranges::all_of(row.fields, [](const Field& field) {
    // A decimal comma may be the reason for the quotes.
    return field.text.empty() || (field.quoted && field.text.find(',') == std::string_view::npos);
  });
}

bool quotes_a_number(const SampleRow& row) {
  for (Index i = 0; i < row.size(); ++i) {
    if (row.kinds[i] == CellKind::kNumber && row.fields[i].quoted) return true;
  }
  return false;
}

/// True also for a row without numbers, which shows nothing.
bool quotes_last_number(const SampleRow& row) {
  for (Index i = row.size() - 1; i >= 0; --i) {
    if (row.kinds[i] == CellKind::kNumber) return row.fields[i].quoted;
  }
  return true;
}

/// The row's numbers, if they are all whole.
std::vector<double> whole_numbers(const SampleRow& row) {
  std::vector<double> values;
  for (Index i = 0; i < row.size(); ++i) {
    if (row.kinds[i] != CellKind::kNumber) continue;
    if (!is_whole_number(row.fields[i].text)) return {};
    values.push_back(*parse_number(row.fields[i].text, '.'));
  }
  return values;
}

}  // namespace

Index filled_cells(const SampleRow& row) {
  return std::ranges::count_if(row.fields, [](const Field& field) { return !field.text.empty(); });
}

bool starts_with_labels(Rows rows) {
  const auto is_label = [](const SampleRow& row) {
    return row.kinds[0] == CellKind::kWord || row.kinds[0] == CellKind::kCode ||
           (row.fields[0].quoted && is_whole_number(row.fields[0].text) && !quotes_last_number(row));
  };
  if (std::ranges::all_of(rows, is_label)) return true;
  const Index start = rows[0].fields[0].text == "0" ? 0 : 1;
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (rows[i].fields[0].text != std::to_string(start + i)) return false;
  }
  return std::ssize(rows) >= kFewestForPattern;
}

bool counts_from_zero(const SampleRow& row) {
  const Index first = row.fields[0].text.empty() ? 1 : 0;
  for (Index i = first; i < filled_width(row.fields); ++i) {
    if (row.fields[i].text != std::to_string(i - first)) return false;
  }
  return filled_cells(row) > 0;
}

bool hold_counts_up_to(Rows rows, Index last) {
  double largest = 0;
  for (const SampleRow& row : rows) {
    const std::vector<double> values = whole_numbers(row);
    if (values.empty()) return false;
    largest = std::max(largest, std::ranges::max(values));
  }
  return largest == static_cast<double>(last);
}

bool alone_is_quoted(const SampleRow& row, Rows below) {
  return quotes_all(row) && !quotes_last_number(below[0]) && std::ranges::none_of(below, quotes_a_number);
}

bool alone_rises(const SampleRow& row, Rows below) {
  const std::vector<double> values = whole_numbers(row);
  return std::ssize(values) >= kFewestForPattern && std::ssize(below) >= kFewestForPattern &&
         std::ranges::adjacent_find(values, std::greater_equal()) == values.end() &&
         std::ranges::all_of(below, [](const SampleRow& other) { return whole_numbers(other).empty(); });
}

}  // namespace haarflow
