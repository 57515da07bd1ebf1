#include "host/io/text_patterns.hpp"

#include <functional>
#include <set>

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

/// The first field does not count, since R quotes its row labels.
bool quotes_a_number(const SampleRow& row) {
  for (Index i = 1; i < row.size(); ++i) {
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

bool has_other_numbers(const SampleRow& row) { return whole_numbers(row).empty(); }

/// Whole numbers in equal steps, too large to be a toy table's 1, 2, 3.
bool steps_evenly(const SampleRow& row) {
  constexpr double kLowestStart = 100;
  const std::vector<double> values = whole_numbers(row);
  for (std::size_t i = 2; i < values.size(); ++i) {
    if (values[i] - values[i - 1] != values[1] - values[0]) return false;
  }
  return std::ssize(values) >= kFewestForPattern && values[0] >= kLowestStart;
}

}  // namespace

Index filled_cells(const SampleRow& row) {
  return std::ranges::count_if(row.fields, [](const Field& field) { return !field.text.empty(); });
}

bool starts_with_quoted_numbers(Rows rows) {
  const auto is_label = [](const SampleRow& row) {
    return row.fields[0].quoted && is_whole_number(row.fields[0].text);
  };
  return std::ranges::all_of(rows, is_label) && !std::ranges::all_of(rows, quotes_last_number);
}

bool starts_with_labels(Rows rows) {
  const auto is_label = [](const SampleRow& row) {
    return row.kinds[0] == CellKind::kWord || row.kinds[0] == CellKind::kCode ||
           (row.fields[0].quoted && is_whole_number(row.fields[0].text));
  };
  const auto is_text = [](const SampleRow& row) { return row.kinds[0] != CellKind::kNumber; };
  if (starts_with_quoted_numbers(rows)) return true;
  if (std::ranges::all_of(rows, is_label) && std::ranges::any_of(rows, is_text)) return true;
  const Index start = rows[0].fields[0].text == "0" ? 0 : 1;
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (rows[i].fields[0].text != std::to_string(start + i)) return false;
  }
  return std::ssize(rows) >= kFewestForPattern;
}

bool may_start_with_index(Rows rows) {
  std::set<std::string_view> seen;
  for (const SampleRow& row : rows) {
    if (!is_whole_number(row.fields[0].text) || !seen.insert(row.fields[0].text).second) return false;
  }
  const auto has_fraction = [](const SampleRow& row) {
    return std::ranges::any_of(row.fields, [](const Field& field) {
      return field.text.find_first_of(".,") != std::string_view::npos && kind_of(field.text) == CellKind::kNumber;
    });
  };
  return std::ssize(rows) >= kFewestForPattern && std::ranges::any_of(rows, has_fraction);
}

bool counts_from_zero(const SampleRow& row, Rows below) {
  Index count = 0;
  for (Index i = 0; i < filled_width(row.fields); ++i) {
    const std::string_view text = row.fields[i].text;
    const auto repeats = [&](const SampleRow& other) { return i < other.size() && other.fields[i].text == text; };
    if (text == std::to_string(count)) {
      ++count;
    } else if (text.empty() ? count > 0 : row.kinds[i] != CellKind::kWord || std::ranges::any_of(below, repeats)) {
      return false;
    }
  }
  return count > (row.count(CellKind::kWord) > 0 ? 1 : 0);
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
         (std::ranges::all_of(below, has_other_numbers) ||
          (steps_evenly(row) && std::ranges::none_of(below, steps_evenly)));
}

}  // namespace haarflow
