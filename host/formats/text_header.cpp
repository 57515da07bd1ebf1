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

/// Whether the first column has whole numbers in quotes, unlike the values, as R writes its row names.
bool starts_with_quoted_numbers(Rows rows) {
  return std::ranges::all_of(rows, starts_with_quoted_number) && !std::ranges::all_of(rows, quotes_last_number);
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

/// Whether a cell of the row comes again below it, as a name would not.
bool recurs(const SampleRow& row, Index column, Rows below) {
  return std::ranges::any_of(below, [&](const SampleRow& other) {
    return column < other.size() && other.fields[column].text == row.fields[column].text;
  });
}

/// Whether the numbers read 0, 1, 2 and so on, as pandas names columns. Empty fields may head an index, and other
/// columns may have names: words that do not come again in `below`, which may be empty.
bool counts_from_zero(const SampleRow& row, Rows below) {
  Index count = 0;
  for (Index i = 0; i < filled_width(row.fields); ++i) {
    const std::string_view text = row.fields[i].text;

    if (text == std::to_string(count)) {
      ++count;
    } else if (text.empty() ? count > 0 : row.kinds[i] != CellKind::kWord || recurs(row, i, below)) {
      return false;
    }
  }
  return count > (row.count(CellKind::kWord) > 0 ? 1 : 0);
}

/// Whether all their numbers are whole, and the largest is `last`.
bool hold_counts_up_to(Rows rows, Index last) {
  double largest = 0;
  for (const SampleRow& row : rows) {
    for (Index i = 0; i < row.size(); ++i) {
      if (row.kinds[i] != CellKind::kNumber) continue;
      if (!is_whole_number(row.fields[i].text)) return false;
      largest = std::max(largest, *parse_number(row.fields[i].text, '.'));
    }
  }
  return largest == static_cast<double>(last);
}

/// Whether its numbers are such as years or wavelengths: two or more years in turn, or else four, in even steps.
bool has_even_steps(const SampleRow& row) {
  std::vector<double> numbers;
  for (const TextField& field : row.fields) {
    if (is_whole_number(field.text)) numbers.push_back(*parse_number(field.text, '.'));
  }
  if (numbers.size() < 2 || std::ssize(numbers) < row.count(CellKind::kNumber) || numbers[0] < 100) return false;
  const double step = numbers[1] - numbers[0];
  const bool are_years = numbers[0] > 1800 && numbers[0] < 2200 && (numbers.size() > 2 || std::abs(step) == 1);
  return step != 0 && (are_years || numbers.size() > 3) &&
         std::ranges::adjacent_find(numbers, [&](double a, double b) { return b - a != step; }) == numbers.end();
}

/// Whether only `row` has its numbers in quotes.
bool alone_is_quoted(const SampleRow& row, Rows below) {
  return quotes_all(row) && !quotes_last_number(below[0]) && std::ranges::none_of(below, quotes_a_number);
}

// Titles, the header and the first row of data.

constexpr std::string_view kSettle = "give ⟨header⟩ or ⟨no_header⟩";

Index count_names(const SampleRow& row) {
  return std::ranges::count_if(row.fields, [](const TextField& field) { return !field.text.empty(); }) -
         row.count(CellKind::kNumber);
}

/// Whether the options show that there is a header: just one row holds a name that they give, or the first has only
/// those that a model knows.
bool has_given_names(Rows rows, const ReadOptions& options) {
  const auto is_in_one_row = [&](const std::string& word) {
    const auto holds = [&](const SampleRow& row) {
      return std::ranges::count(row.fields, trim(word), &TextField::text) > 0;
    };
    return !word.empty() && !is_whole_number(trim(word)) && std::ranges::count_if(rows, holds) == 1;
  };
  const auto is_known = [&](const TextField& field) { return std::ranges::count(options.known_names, field.text) > 0; };
  return is_in_one_row(options.response) || std::ranges::any_of(options.columns, is_in_one_row) ||
         std::ranges::any_of(options.drop, is_in_one_row) || std::ranges::all_of(rows[0].fields, is_known);
}

/// Whether the classes are given by number, `below` has two of them, and `row` has a word that is neither.
bool alone_has_its_class(const SampleRow& row, Rows below, const ReadOptions& options) {
  const Index column = number_from<Index>(trim(options.response)).value_or(0) - 1;
  if (column < 0 || column >= row.size() || std::ranges::count(options.categories, options.response) == 0) return false;
  std::set<std::string_view> labels;
  for (const SampleRow& other : below) {
    if (column < other.size() && other.kinds[column] != CellKind::kMissing) labels.insert(other.fields[column].text);
  }
  return is_text(row.kinds[column]) && labels.size() == 2 && !recurs(row, column, below);
}

class HeaderFinder {
 public:
  HeaderFinder(Rows rows, std::span<const Line> comments, const TextShape& shape, char delimiter,
               const TextContext& context)
      : rows_(rows),
        comments_(comments),
        shape_(shape),
        delimiter_(delimiter),
        context_(context),
        wanted_(context.options.header) {
    if (!wanted_ && has_given_names(rows, context.options)) wanted_ = true;
  }

  TextHeader find() {
    while (start_ < std::ssize(rows_) && (is_short_header_of_numbers() || !starts_data(rows_[start_]))) {
      const SampleRow& row = rows_[start_++];
      if (shape_.fits(row.fields) && (header_ == nullptr || count_names(row) > count_names(*header_))) header_ = &row;
    }
    require_rows();
    if (wanted_ == false || (header_ != nullptr && is_padded_title(*header_))) header_ = nullptr;
    if (header_ == nullptr && wanted_ != false && start_ > 0) judge_line_above(rows_[start_ - 1]);
    if (header_ == nullptr && wanted_ != false && (wanted_ == true ? !take_comment() : numbers_are_names()))
      header_ = &rows_[start_++];
    if (header_ == nullptr && wanted_ != false) take_comment();
    require_rows();
    if (header_ != nullptr && !wanted_ && !short_header_) check_names(*header_);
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

  bool is_padded_title(const SampleRow& row) const { return shape_.width > 1 && filled_width(row.fields) == 1; }

  /// The rows below one of the sample.
  Rows below(const SampleRow& row) const { return rows_.subspan(&row - rows_.data() + 1); }

  /// Whether the row at `start_` names the columns by numbers, and has no field for the row labels below.
  bool is_short_header_of_numbers() const {
    const SampleRow& row = rows_[start_];
    const Rows rest = below(row);
    if (header_ != nullptr || wanted_ == false || rest.empty() || !shape_.fits(rest[0].fields)) return false;
    if (shape_.fits(row.fields) || filled_width(row.fields) != shape_.width - 1) return false;
    return wanted_ == true || ((counts_from_zero(row, rest) || alone_is_quoted(row, rest)) &&
                               (starts_with_labels(rest) || (row.size() > 1 && may_start_with_index(rest))));
  }

  /// Takes the last comment above the rows that has a name for each column, as numpy.savetxt writes a header. If a
  /// model knows the names, one must be among them.
  bool take_comment() {
    const std::vector<std::string>& known = context_.options.known_names;
    const auto is_known = [&](const TextField& field) { return std::ranges::count(known, field.text) > 0; };
    for (const Line& comment : comments_.first(start_ > 0 ? 0 : comments_.size())) {
      for (const char delimiter : {delimiter_, ',', ';', '\t', kSpaces}) {
        const SampleRow row = split_row(comment, delimiter);
        if (row.count(CellKind::kWord) == 0 || filled_width(row.fields) != shape_.width) continue;
        if (row.has_numbers() && !has_given_names({&row, 1}, context_.options)) continue;
        if (!known.empty() && std::ranges::none_of(row.fields, is_known)) continue;
        header_ = &(in_comment_ = row);
        wanted_ = true;
        return true;
      }
    }
    if (!known.empty() && !comments_.empty() && wanted_ != true)
      context_.note("no comment names each column, so they are taken by their places");
    return false;
  }

  bool starts_data(const SampleRow& row) const {
    // Once names are ruled out or found, a word among numbers is a fault in the data.
    const bool named = header_ != nullptr && !is_padded_title(*header_) && count_names(*header_) >= shape_.width - 1;
    if (!shape_.fits(row.fields)) {
      const bool has_text = row.count(CellKind::kWord) + row.count(CellKind::kCode) > 0;
      // Spaces also part the words of a note, so there it takes a row's worth of numbers.
      const bool like_row = delimiter_ == kSpaces ? row.count(CellKind::kNumber) >= std::max<Index>(shape_.width - 1, 2)
                                                  : filled_width(row.fields) > 1;
      return row.has_numbers() && (!has_text || (named && like_row));
    }
    if (!shape_.has_numbers) return header_ != nullptr || !wanted_.value_or(!recurs(row, row.size() - 1, below(row)));
    const auto count = [&](CellKind kind) { return shape_.count_in_numbers(row, kind); };
    const Index numbers = count(CellKind::kNumber) + count(CellKind::kFormatted);
    if (count(CellKind::kWord) == 0) {
      // Codes such as 1M, 3M and 1Y are names if they differ.
      const bool are_names = !named && wanted_ != false && row.size() > 1 && row.fields[0].text != row.fields[1].text;
      return numbers + count(CellKind::kMissing) > 0 ||
             (count(CellKind::kCode) > 0 && !is_padded_title(row) && !are_names);
    }
    if (wanted_ == false) return !is_padded_title(row);
    return numbers > 0 && named;
  }

  /// For a line of another width right above the data: a title, or R's header, which has no name for the row labels.
  void judge_line_above(const SampleRow& row) {
    if (shape_.fits(row.fields) || !shape_.fits(rows_[start_].fields)) return;
    const Index width = filled_width(row.fields);
    if (width == shape_.width - 1 && (wanted_ == true || starts_with_labels(rows_.subspan(start_)))) {
      header_ = &row;
      short_header_ = true;
      return;
    }
    if (width == shape_.width - 1 && width > 1 && may_start_with_index(below(row))) {
      refuse(row, fmt::format("could be a header above row labels, or a title; {}", kSettle));
    }
    const bool is_prose = delimiter_ == kSpaces || row.line->text.find({delimiter_, ' '}) != std::string::npos;
    if (width == 1 || is_prose || row.line->number + 1 < rows_[start_].line->number) return;
    refuse(row, fmt::format("is ragged, or a title: it has {} fields, but line {} has {}; give each "
                            "column one name and one value, or give ⟨no_header⟩ if it is a title",
                            width, shape_.width_line, shape_.width));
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
    if (rest.empty() || !shape_.fits(row.fields)) return false;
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
    if (context_.options.samples && !context_.options.as_release_0_1 && has_even_steps(row) &&
        std::ranges::none_of(rest, has_even_steps)) {
      refuse(row, fmt::format("goes in even steps, unlike the rows below: header or data? To settle it, {}", kSettle));
    }
    if (leading_gap && (starts_with_labels(rest) || may_start_with_index(rest))) {
      refuse(row, fmt::format("could be a header above row labels, or data with a gap; {}", kSettle));
    }

    return false;
  }

  TextHeader result() const {
    TextHeader result = {.rows = start_, .marks_labels = starts_with_quoted_numbers(rows_.subspan(start_))};
    if (header_ == nullptr) return result;
    if (!short_header_ && !shape_.fits(header_->fields)) {
      refuse(*header_, fmt::format("is a ragged header: line {} has {} fields; give each column one name",
                                   shape_.width_line, shape_.width));
    }
    std::vector<std::string>& names = result.names;
    if (short_header_) names.emplace_back();
    for (const TextField& field : header_->fields) names.push_back(unescaped(field));
    names.resize(std::max(shape_.width, filled_width(header_->fields)));
    result.line = header_->line->number;
    return result;
  }

  Rows rows_;
  std::span<const Line> comments_;
  SampleRow in_comment_;
  const TextShape& shape_;
  char delimiter_;
  const TextContext& context_;
  std::optional<bool> wanted_;
  Index start_ = 0;  ///< The first row that may be data.
  const SampleRow* header_ = nullptr;
  bool short_header_ = false;
};

}  // namespace

TextShape::TextShape(std::span<const SampleRow> rows)
    : has_numbers(std::ranges::any_of(rows, &SampleRow::has_numbers)) {
  const auto counts = [&](const SampleRow& row) { return !has_numbers || row.has_numbers(); };
  // A line with words may be a title, and one that counts a header, so they weigh less. Among equals the earliest wins.
  std::map<Index, Index> weights;
  for (const SampleRow& row : rows) {
    if (counts(row)) weights[row.size()] += row.count(CellKind::kWord) > 0 || counts_from_zero(row, {}) ? 1 : 2;
  }
  for (const SampleRow& row : rows) {
    if (counts(row) && weights[row.size()] > weights[most_fields]) most_fields = row.size();
  }
  votes.resize(most_fields);
  for (const SampleRow& row : rows) {
    if (!counts(row) || row.size() != most_fields) continue;
    if (const Index filled = std::max<Index>(filled_width(row.fields), 1); filled > width) {
      width = filled;
      width_line = row.line->number;
    }
    for (Index i = 0; i < most_fields; ++i) {
      if (row.kinds[i] != CellKind::kMissing) votes[i] += is_numeric(row.kinds[i]) ? 1 : -1;
    }
  }
}

Index TextShape::count_in_numbers(const SampleRow& row, CellKind kind) const {
  Index count = 0;
  for (Index i = 0; i < std::min(row.size(), most_fields); ++i) {
    if (votes[i] >= 0 && row.kinds[i] == kind && !row.fields[i].text.empty()) ++count;
  }
  return count;
}

bool TextShape::is_row(const SampleRow& row) const {
  const auto count = [&](CellKind kind) { return count_in_numbers(row, kind); };
  return fits(row.fields) && count(CellKind::kNumber) + count(CellKind::kFormatted) > 0 &&
         count(CellKind::kWord) + count(CellKind::kCode) == 0;
}

TextHeader find_header(Rows rows, std::span<const Line> comments, const TextShape& shape, char delimiter,
                       const TextContext& context) {
  return HeaderFinder(rows, comments, shape, delimiter, context).find();
}

}  // namespace haarflow
