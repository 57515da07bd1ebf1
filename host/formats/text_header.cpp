#include "host/formats/text_dialect.hpp"

namespace haarflow {
namespace {

using Rows = std::span<const SampleRow>;

// The marks that headers and row labels leave in a table. Spans of rows are not empty, unless stated.

/// Fewer rows or columns may show a pattern by chance.
constexpr Index kFewestForPattern = 3;

bool quotes_all(const SampleRow& row) {
  return std::ranges::all_of(row.fields, [](const TextField& field) {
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

bool starts_with_quoted_number(const SampleRow& row) {
  return row.fields[0].quoted && is_whole_number(row.fields[0].text);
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

/// Whether the first column is like R's row names or pandas' index: text, quoted unlike the values, or counting.
bool starts_with_labels(Rows rows) {
  const auto is_label = [](const SampleRow& row) { return is_text(row.kinds[0]) || starts_with_quoted_number(row); };
  const auto lacks_number = [](const SampleRow& row) { return row.kinds[0] != CellKind::kNumber; };
  if (starts_with_quoted_numbers(rows)) return true;
  if (std::ranges::all_of(rows, is_label) && std::ranges::any_of(rows, lacks_number)) return true;
  const Index start = rows[0].fields[0].text == "0" ? 0 : 1;
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (rows[i].fields[0].text != std::to_string(start + i)) return false;
  }
  return std::ssize(rows) >= kFewestForPattern;
}

/// Whether the first column has distinct whole numbers beside fractions, as a shuffled or filtered index has.
bool may_start_with_index(Rows rows) {
  std::set<std::string_view> seen;
  for (const SampleRow& row : rows) {
    if (!is_whole_number(row.fields[0].text) || !seen.insert(row.fields[0].text).second) return false;
  }
  const auto has_fraction = [](const SampleRow& row) {
    return std::ranges::any_of(row.fields, [](const TextField& field) {
      return field.text.find_first_of(".,") != std::string_view::npos && kind_of(field.text) == CellKind::kNumber;
    });
  };
  return std::ssize(rows) >= kFewestForPattern && std::ranges::any_of(rows, has_fraction);
}

/// Whether the numbers read 0, 1, 2 and so on, as pandas names columns. Empty fields may head an index, and other
/// columns may have names: words that do not come again in `below`, which may be empty.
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

/// Whether all their numbers are whole, and the largest is `last`.
bool hold_counts_up_to(Rows rows, Index last) {
  double largest = 0;
  for (const SampleRow& row : rows) {
    const std::vector<double> values = whole_numbers(row);
    if (values.empty()) return false;
    largest = std::max(largest, std::ranges::max(values));
  }
  return largest == static_cast<double>(last);
}

/// Whether only `row` has its numbers in quotes.
bool alone_is_quoted(const SampleRow& row, Rows below) {
  return quotes_all(row) && !quotes_last_number(below[0]) && std::ranges::none_of(below, quotes_a_number);
}

/// Whether `row` has whole numbers that rise as years or wavelengths do, and no row below is like it.
bool alone_rises(const SampleRow& row, Rows below) {
  const std::vector<double> values = whole_numbers(row);
  return std::ssize(values) >= kFewestForPattern && std::ssize(below) >= kFewestForPattern &&
         std::ranges::adjacent_find(values, std::greater_equal()) == values.end() &&
         (std::ranges::all_of(below, has_other_numbers) ||
          (steps_evenly(row) && std::ranges::none_of(below, steps_evenly)));
}

// Titles, the header and the first row of data.

/// The distinct cells of a column that are not missing.
std::set<std::string_view> labels_in(Rows rows, Index column) {
  std::set<std::string_view> labels;
  for (const SampleRow& row : rows) {
    if (column < row.size() && row.kinds[column] != CellKind::kMissing) labels.insert(row.fields[column].text);
  }
  return labels;
}

constexpr std::string_view kSettle = "give ⟨header⟩ or ⟨no_header⟩";

Index count_names(const SampleRow& row) {
  return std::ranges::count_if(row.fields, [](const TextField& field) { return !field.text.empty(); }) -
         row.count(CellKind::kNumber);
}

/// Whether the classes are given by number, `below` has two of them, and `row` has a word that is neither.
bool alone_has_its_class(const SampleRow& row, Rows below, const ReadOptions& options) {
  const std::string_view word = trim(options.response);
  const double number = options.classify && is_whole_number(word) ? *parse_number(word, '.') : 0;
  if (number < 1 || number > static_cast<double>(row.size())) return false;
  const auto column = static_cast<Index>(number) - 1;
  const std::set<std::string_view> labels = labels_in(below, column);
  return is_text(row.kinds[column]) && labels.size() == 2 && !labels.contains(row.fields[column].text);
}

/// What most rows of a sample look like: the measure by which a line is a title, a header or data.
class TextShape {
 public:
  /// `rows` is not empty.
  explicit TextShape(std::span<const SampleRow> rows) {
    const bool any_numbers = std::ranges::any_of(rows, &SampleRow::has_numbers);
    const auto counts = [&](const SampleRow& row) { return !any_numbers || row.has_numbers(); };
    // A line with words may be a title, and one that counts a header, so they weigh less. Among equals the earliest
    // wins.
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
        votes_[i] += is_numeric(row.kinds[i]) ? 1 : -1;
      }
    }
  }

  /// The fields of a row, less those that only trailing delimiters make.
  Index width() const { return width_; }
  /// A line that has this width.
  Index width_line() const { return width_line_; }
  /// Whether the row is as wide as the others.
  bool fits(const SampleRow& row) const { return row.size() >= width_ && filled_width(row.fields) <= fields_; }
  /// The row's cells of one kind, among the columns that mostly hold numbers. Empty cells do not count.
  Index count_in_numbers(const SampleRow& row, CellKind kind) const {
    Index count = 0;
    for (Index i = 0; i < std::min(row.size(), fields_); ++i) {
      if (votes_[i] >= 0 && row.kinds[i] == kind && !row.fields[i].text.empty()) ++count;
    }
    return count;
  }

 private:
  Index fields_ = 0;
  Index width_ = 0;
  Index width_line_ = 0;
  std::vector<Index> votes_;  ///< (fields_): a column's numbers less its text.
};

class HeaderFinder {
 public:
  HeaderFinder(Rows rows, char delimiter, const TextContext& context)
      : rows_(rows), shape_(rows), delimiter_(delimiter), context_(context), wanted_(context.options.header) {
    if (!wanted_ && names_response(rows, context.options)) wanted_ = true;
  }

  TextHeader find() {
    while (start_ < std::ssize(rows_) && (is_short_header_of_numbers() || !starts_data(rows_[start_]))) {
      const SampleRow& row = rows_[start_++];
      if (shape_.fits(row) && (header_ == nullptr || count_names(row) > count_names(*header_))) header_ = &row;
    }
    require_rows();
    if (wanted_ == false || (header_ != nullptr && is_padded_title(*header_))) header_ = nullptr;
    if (header_ == nullptr && wanted_ != false && start_ > 0) judge_line_above(rows_[start_ - 1]);
    if (header_ == nullptr && wanted_ != false && (wanted_ == true || numbers_are_names())) header_ = &rows_[start_++];
    require_rows();
    if (header_ != nullptr && !wanted_ && !short_header_) check_names(*header_);
    for (const SampleRow& row : rows_.first(start_)) {
      if (&row != header_) note(row, "is passed over as a title or a note");
    }
    return result();
  }

 private:
  [[noreturn]] void refuse(const SampleRow& row, std::string_view fault) const {
    context_.refuse("line {}: {} {}", row.line->number, quote(row.line->text), fault);
  }

  void note(const SampleRow& row, std::string_view doubt) const {
    context_.note("line {}: {} {}", row.line->number, quote(row.line->text), doubt);
  }

  void require_rows() const {
    if (start_ < std::ssize(rows_)) return;
    refuse(rows_[0],
           "is followed by no rows of numbers; write them bare, as 1.5e3 and without units, and check ⟨delimiter⟩");
  }

  bool is_padded_title(const SampleRow& row) const { return shape_.width() > 1 && filled_width(row.fields) == 1; }

  /// The rows below one of the sample.
  Rows below(const SampleRow& row) const { return rows_.subspan(&row - rows_.data() + 1); }

  /// Whether the row at `start_` names the columns by numbers, and has no field for the row labels below.
  bool is_short_header_of_numbers() const {
    const SampleRow& row = rows_[start_];
    const Rows rest = below(row);
    if (header_ != nullptr || wanted_ == false || rest.empty() || !shape_.fits(rest[0])) return false;
    if (shape_.fits(row) || filled_width(row.fields) != shape_.width() - 1) return false;
    return wanted_ == true || ((counts_from_zero(row, rest) || alone_is_quoted(row, rest)) &&
                               (starts_with_labels(rest) || (row.size() > 1 && may_start_with_index(rest))));
  }

  bool starts_data(const SampleRow& row) const {
    // Once names are ruled out or found, a word among numbers is a fault in the data.
    const bool named = header_ != nullptr && !is_padded_title(*header_) && count_names(*header_) >= shape_.width() - 1;
    if (!shape_.fits(row)) {
      const bool has_text = row.count(CellKind::kWord) + row.count(CellKind::kCode) > 0;
      // Spaces also part the words of a note, so there it takes a row's worth of numbers.
      const bool like_row = delimiter_ == kSpaces
                                ? row.count(CellKind::kNumber) >= std::max<Index>(shape_.width() - 1, 2)
                                : filled_width(row.fields) > 1;
      return row.has_numbers() && (!has_text || (named && like_row));
    }
    const auto count = [&](CellKind kind) { return shape_.count_in_numbers(row, kind); };
    const Index numbers = count(CellKind::kNumber) + count(CellKind::kFormatted);
    if (count(CellKind::kWord) == 0) {
      return numbers + count(CellKind::kMissing) > 0 || (count(CellKind::kCode) > 0 && !is_padded_title(row));
    }
    if (wanted_ == false) return !is_padded_title(row);
    return numbers > 0 && named;
  }

  /// For a line of another width right above the data: a title, or R's header, which has no name for the row labels.
  void judge_line_above(const SampleRow& row) {
    if (shape_.fits(row) || !shape_.fits(rows_[start_])) return;
    const Index width = filled_width(row.fields);
    if (width == shape_.width() - 1 && (wanted_ == true || starts_with_labels(rows_.subspan(start_)))) {
      header_ = &row;
      short_header_ = true;
      return;
    }
    if (width == shape_.width() - 1 && width > 1 && may_start_with_index(below(row))) {
      refuse(row, fmt::format("could be a header above row labels, or a title; {}", kSettle));
    }
    const bool is_prose = delimiter_ == kSpaces || row.line->text.find({delimiter_, ' '}) != std::string::npos;
    if (width == 1 || is_prose || row.line->number + 1 < rows_[start_].line->number) return;
    refuse(row, fmt::format("is ragged, or a title: it has {} fields, but line {} has {}; give each "
                            "column one name and one value, or give ⟨no_header⟩ if it is a title",
                            width, shape_.width_line(), shape_.width()));
  }

  void note_pandas_header(const SampleRow& row) const {
    note(row, "counts like a header from pandas, and is taken as one; if it is data, give ⟨no_header⟩");
  }

  void check_names(const SampleRow& row) const {
    if (shape_.count_in_numbers(row, CellKind::kNumber) == 0 || shape_.count_in_numbers(row, CellKind::kWord) == 0) {
      return;
    }
    if (counts_from_zero(row, below(row))) return note_pandas_header(row);
    const auto word = std::ranges::find(row.kinds, CellKind::kWord) - row.kinds.begin();
    const auto number = std::ranges::find(row.kinds, CellKind::kNumber) - row.kinds.begin();
    context_.refuse("line {} could be a header or data: column {} is the text {}, but column {} is the number {}; {}",
                    row.line->number, word + 1, quote(row.fields[word].text), number + 1,
                    quote(row.fields[number].text), kSettle);
  }

  /// For the first row of numbers.
  bool numbers_are_names() const {
    const SampleRow& row = rows_[start_];
    const Rows rest = below(row);
    if (rest.empty() || !shape_.fits(row)) return false;
    const bool leading_gap = row.fields[0].text.empty();
    if (counts_from_zero(row, rest)) {
      if (!leading_gap && hold_counts_up_to(rest, row.count(CellKind::kNumber) - 1)) {
        refuse(row, fmt::format("could be pandas' header, or data like the rows below; {}", kSettle));
      }
      note_pandas_header(row);
      return true;
    }
    if (alone_is_quoted(row, rest)) {
      note(row, "is in quotes, unlike the rest, and is taken as a header; if it is data, give ⟨no_header⟩");
      return true;
    }
    if (alone_has_its_class(row, rest, context_.options)) {
      note(row, "has a response that no other row has, and is taken as a header; if it is data, give ⟨no_header⟩");
      return true;
    }
    const bool rises = alone_rises(row, rest);
    if (leading_gap && (rises || starts_with_labels(rest))) {
      refuse(row, fmt::format("could be a header above row labels, or data with a gap; {}", kSettle));
    }
    if (rises) note(row, "alone has rising whole numbers, and is taken as data; if they are names, give ⟨header⟩");
    return false;
  }

  TextHeader result() const {
    TextHeader result = {.lines = start_, .width = shape_.width(), .width_line = shape_.width_line()};
    if (header_ == nullptr) return result;
    if (!short_header_ && !shape_.fits(*header_)) {
      refuse(*header_, fmt::format("is a ragged header: line {} has {} fields; give each column one name",
                                   shape_.width_line(), shape_.width()));
    }
    std::vector<std::string>& names = result.names;
    if (short_header_) names.emplace_back();
    for (const TextField& field : header_->fields) names.push_back(unescaped(field));
    result.width = std::max(result.width, filled_width(header_->fields));
    names.resize(result.width);
    const auto first_name = std::ranges::find_if(
        names, [](const std::string& name) { return !name.empty() && !name.starts_with("Unnamed: 0"); });
    if (first_name != names.end() && std::find(first_name, names.end(), "") == names.end()) {
      result.label_columns = first_name - names.begin();
    }
    return result;
  }

  Rows rows_;
  TextShape shape_;
  char delimiter_;
  const TextContext& context_;
  std::optional<bool> wanted_;
  Index start_ = 0;  ///< The first row that may be data.
  const SampleRow* header_ = nullptr;
  bool short_header_ = false;
};

}  // namespace

bool starts_with_quoted_numbers(Rows rows) {
  return std::ranges::all_of(rows, starts_with_quoted_number) && !std::ranges::all_of(rows, quotes_last_number);
}

bool names_response(Rows rows, const ReadOptions& options) {
  const std::string_view name = trim(options.response);
  const auto holds_name = [&](const SampleRow& row) {
    return std::ranges::count(row.fields, name, &TextField::text) > 0;
  };
  return is_text(kind_of(name)) && std::ranges::count_if(rows, holds_name) == 1;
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
  context.refuse(
      "the response, {}, holds text, but ⟨model⟩ linear needs numbers: {}{}; {}", describe_column(column, names),
      fmt::join(listed, ", "), labels.size() > kMostListed ? " and others" : "",
      labels.size() == 2 ? "give ⟨model⟩ logistic for two classes" : "write bare numbers, or check ⟨response⟩");
}

ClassColumn::ClassColumn(Rows rows, Index column)
    : column_(column), has_two_others_(labels_in(rows, column).size() >= 2) {}

bool ClassColumn::is_gap(std::string_view text) const {
  return is_missing(text) && lower_case(text) != "none" && (has_two_others_ || text != "-");
}

TextHeader find_header(Rows rows, char delimiter, const TextContext& context) {
  return HeaderFinder(rows, delimiter, context).find();
}

}  // namespace haarflow
