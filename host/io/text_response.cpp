#include "host/io/text_response.hpp"

#include <set>

#include "host/io/columns.hpp"
#include "host/io/quote.hpp"

namespace haarflow {
namespace {

using Rows = std::span<const SampleRow>;

/// The distinct cells of a column that are not missing.
std::set<std::string_view> labels_in(Rows rows, Index column) {
  std::set<std::string_view> labels;
  for (const SampleRow& row : rows) {
    if (column < row.size() && row.kinds[column] != CellKind::kMissing) labels.insert(row.fields[column].text);
  }
  return labels;
}

bool is_text(CellKind kind) { return kind == CellKind::kWord || kind == CellKind::kCode; }

}  // namespace

bool names_response(Rows rows, const ReadOptions& options) {
  const std::string_view name = trim(options.response);
  const auto holds_name = [&](const SampleRow& row) { return std::ranges::count(row.fields, name, &Field::text) > 0; };
  return is_text(kind_of(name)) && std::ranges::count_if(rows, holds_name) == 1;
}

bool alone_has_its_class(const SampleRow& row, Rows below, const ReadOptions& options) {
  const std::string_view word = trim(options.response);
  const double number = options.classify && is_whole_number(word) ? *parse_number(word, '.') : 0;
  if (number < 1 || number > static_cast<double>(row.size())) return false;
  const auto column = static_cast<Index>(number) - 1;
  const std::set<std::string_view> labels = labels_in(below, column);
  return is_text(row.kinds[column]) && labels.size() == 2 && !labels.contains(row.fields[column].text);
}

void check_holds_numbers(Rows rows, Index column, const std::vector<std::string>& names, const TextContext& context) {
  constexpr std::size_t kMostListed = 12;
  Index lead = 0;  // Of text over numbers.
  for (const SampleRow& row : rows) {
    if (column < row.size() && row.kinds[column] != CellKind::kMissing) lead += is_text(row.kinds[column]) ? 1 : -1;
  }
  if (lead <= 0) return;
  const std::set<std::string_view> labels = labels_in(rows, column);
  std::vector<std::string> listed;
  for (const std::string_view label : labels) {
    if (listed.size() < kMostListed) listed.push_back(quote(label));
  }
  context.refuse(fmt::format(
      "the response, {}, holds text, but --model linear needs numbers: {}{}; {}", describe_column(column, names),
      fmt::join(listed, ", "), labels.size() > kMostListed ? " and others" : "",
      labels.size() == 2 ? "give --model logistic for two classes" : "write bare numbers, or check --response"));
}

ClassColumn::ClassColumn(Rows rows, Index column)
    : column_(column), has_two_others_(labels_in(rows, column).size() >= 2) {}

bool ClassColumn::is_gap(std::string_view text) const {
  return is_missing(text) && lower_case(text) != "none" && (has_two_others_ || text != "-");
}

}  // namespace haarflow
