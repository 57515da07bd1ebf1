#include "host/io/text_doubts.hpp"

#include <array>
#include <cmath>
#include <utility>

#include "host/io/columns.hpp"
#include "host/io/quote.hpp"

namespace haarflow {
namespace {

using namespace std::string_view_literals;

/// Fewer rows or columns may count upwards, or add up, by chance.
constexpr Index kMinRows = 5;
constexpr Index kMinCountingColumns = 3;
constexpr Index kDigitsOfAGroup = 3;

}  // namespace

TextDoubts::TextDoubts(const TextDialect& dialect, const TextContext& context)
    : dialect_(dialect),
      context_(context),
      may_have_index_(dialect.columns.size() > 1 && context.options.columns.empty()),
      may_group_by_spaces_(context.options.may_be_one_column && !context.options.delimiter &&
                           dialect.header.names.empty()),
      // Spreadsheets that group by points write semicolons or tabs.
      may_group_by_points_(!context.options.decimal && dialect.decimal == '.' &&
                           (dialect.delimiter == ';' || dialect.delimiter == '\t' || dialect.header.width == 1)),
      may_have_inner_header_(std::ssize(dialect.columns) >= kMinCountingColumns && context.options.header != false),
      last_values_(dialect.columns.size()),
      sums_(dialect.columns.size()) {}

void TextDoubts::see(const Line& line, std::span<const Field> fields) {
  const std::string_view first = fields[dialect_.columns[0]].text;
  if (rows_ == 0) first_value_ = first == "0" ? 0 : 1;
  may_have_index_ =
      may_have_index_ && parse_number(first, dialect_.decimal) == static_cast<double>(first_value_ + rows_);
  if (may_group_by_spaces_) {
    const std::string_view text = trim(line.text);
    may_group_by_spaces_ =
        dialect_.delimiter == kSpaces && could_be_grouped(text.substr(0, text.find(dialect_.decimal)), ' ');
  }
  if (may_group_by_points_) watch_points(fields);
  if (summary_line_ == 0) watch_labels(line, fields);
  if (may_have_inner_header_) watch_headers(line, fields);
  last_line_ = line.number;
  ++rows_;
}

void TextDoubts::see_values(std::span<const double> values) {
  for (std::size_t i = 0; i < values.size(); ++i) sums_[i] += std::exchange(last_values_[i], values[i]);
  values_line_ = last_line_;
}

void TextDoubts::watch_headers(const Line& line, std::span<const Field> fields) {
  Index count = 0;
  const auto counts = [&](Index column) { return fields[column].text == std::to_string(count++); };
  const auto has_fraction = [&](Index column) {
    return fields[column].text.find(dialect_.decimal) != std::string_view::npos;
  };
  if (!std::ranges::all_of(dialect_.columns, counts)) {
    may_have_inner_header_ = std::ranges::any_of(dialect_.columns, has_fraction);
  } else if (inner_header_line_ == 0) {
    inner_header_line_ = line.number;
  }
}

bool TextDoubts::ends_in_totals() const {
  constexpr double kTolerance = 1e-3;  // A spreadsheet adds the numbers before it rounds them.
  const auto agree = [](double last, double sum) { return std::abs(last - sum) <= kTolerance * std::abs(last); };
  return rows_ >= kMinRows && std::ranges::count(sums_, 0.0) + 1 < std::ssize(sums_) &&
         std::ranges::equal(last_values_, sums_, agree);
}

void TextDoubts::watch_points(std::span<const Field> fields) {
  for (const Index column : dialect_.columns) {
    const std::string_view text = fields[column].text;
    if (could_be_grouped(text, '.')) {
      if (first_grouped_.empty()) first_grouped_ = text;
    } else if (text.find('.') == std::string_view::npos && significant_digits(text) <= kDigitsOfAGroup) {
      has_ungrouped_ = true;
    } else {
      may_group_by_points_ = false;
      return;
    }
  }
}

void TextDoubts::watch_labels(const Line& line, std::span<const Field> fields) {
  constexpr std::array kSummaries = {"total"sv, "totals"sv, "grand total"sv, "sum"sv, "mean"sv, "average"sv};
  for (const Index column : dialect_.labels) {
    if (std::ranges::count(kSummaries, lower_case(fields[column].text)) == 0) continue;
    summary_line_ = line.number;
    summary_label_ = fields[column].text;
  }
}

void TextDoubts::warn_of_open_ones(const Line& tight_comment) const {
  const SampleRow comment = split_row(tight_comment, dialect_.delimiter);
  if (dialect_.columns[0] > 0 && comment.size() >= dialect_.header.width && comment.has_numbers()) {
    context_.note(fmt::format(
        "line {}: {} and any like it are passed over as comments; if they are rows, put their labels in quotes",
        tight_comment.number, quote(tight_comment.text)));
  }
  if (may_have_index_ && rows_ >= kMinRows) {
    context_.note(fmt::format("{} counts the rows, and is taken as data; if it is an index, give --drop {}",
                              describe_column(dialect_.columns[0], dialect_.header.names), dialect_.columns[0] + 1));
  }
  if (may_group_by_points_ && has_ungrouped_ && !first_grouped_.empty()) {
    context_.note(
        fmt::format("the point in {} is read as a decimal point, though every point in the file could be a thousands "
                    "separator; if they are, save the numbers without them",
                    quote(first_grouped_)));
  }
  if (may_group_by_spaces_ && rows_ > 1) {
    context_.note(
        "read as two columns, though each space could be a thousands separator; if it is, save the numbers without it");
  }
  if (summary_line_ > 0) {
    context_.note(fmt::format("line {} is labelled {}, and is taken as data; if it sums up other rows, put # before it",
                              summary_line_, quote(summary_label_)));
  }
  if (summary_line_ != values_line_ && ends_in_totals()) {
    context_.note(fmt::format(
        "line {} is the sum of the rows above, and is taken as data; if it is a total, put # before it", values_line_));
  }
  if (may_have_inner_header_ && inner_header_line_ > 0 && rows_ >= kMinRows) {
    context_.note(
        fmt::format("line {} counts like a header from pandas, and is taken as data; if it is one, put # before it",
                    inner_header_line_));
  }
}

}  // namespace haarflow
