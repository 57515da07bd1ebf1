#include "host/formats/text_dialect.hpp"

namespace haarflow {
namespace {

using namespace std::string_view_literals;

/// Fewer columns may count upwards by chance.
constexpr Index kMinCountingColumns = 3;
constexpr Index kDigitsOfAGroup = 3;
constexpr int kDoubleDigits = 17;
constexpr Index kMaxFooterLines = 20;
constexpr Index kLinesPerReport = 1 << 12;

ArrayLayout layout_of(const TextDialect& dialect) {
  std::vector<Index> columns = dialect.columns;
  if (dialect.classes) columns.push_back(dialect.classes->column());
  return {.shape = {kUnknownRows, std::ssize(columns)},
          .columns = columns,
          .column_names = dialect.header.names,
          .width = dialect.header.width};
}

/// Follows the less likely readings that a table of valid numbers may have, and that only all of its rows can rule out.
class TextDoubts {
 public:
  /// Both must outlive it.
  TextDoubts(const TextDialect& dialect, const TextContext& context)
      : dialect_(dialect),
        context_(context),
        may_have_index_(dialect.columns.size() > 1 && context.options.columns.empty()),
        may_group_by_spaces_(context.options.may_be_one_column && !context.options.delimiter &&
                             dialect.header.names.empty()),
        // Spreadsheets that group by points write semicolons or tabs.
        may_group_by_points_(!context.options.decimal && dialect.decimal == '.' &&
                             (dialect.delimiter == ';' || dialect.delimiter == '\t' || dialect.header.width == 1)),
        may_have_inner_header_(std::ssize(dialect.columns) >= kMinCountingColumns && context.options.header != false) {}

  /// Takes the next row, complete or not.
  void see(const Line& line, std::span<const TextField> fields) {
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

  /// Takes the values of that row, if it is complete.
  void see_values(std::span<const double> values) {
    totals_.see(values);
    values_line_ = last_line_;
  }

  /// Warns of each reading that is still open after the last row. See TextLines for `tight_comment`.
  void warn_of_open_ones(const Line& tight_comment) const {
    const SampleRow comment = split_row(tight_comment, dialect_.delimiter);
    if (dialect_.columns[0] > 0 && comment.size() >= dialect_.header.width && comment.has_numbers()) {
      context_.note(
          "line {}: {} and any like it are passed over as comments; if they are rows, put their labels in quotes",
          tight_comment.number, quote(tight_comment.text));
    }
    if (may_have_index_ && rows_ >= kMinRows) {
      context_.note("{} counts the rows, and is taken as data; if it is an index, give ⟨drop⟩ {}",
                    describe_column(dialect_.columns[0], dialect_.header.names), dialect_.columns[0] + 1);
    }
    if (may_group_by_points_ && has_ungrouped_ && !first_grouped_.empty()) {
      context_.note(
          "the point in {} is read as a decimal point, though every point in the file could be a thousands separator; "
          "if they are, save the numbers without them",
          quote(first_grouped_));
    }
    if (may_group_by_spaces_ && rows_ > 1) {
      context_.note(
          "read as two columns, though each space could be a thousands separator; if it is, save the numbers without "
          "it");
    }
    if (summary_line_ > 0) {
      context_.note("line {} is labelled {}, and is taken as data; if it sums up other rows, put # before it",
                    summary_line_, quote(summary_label_));
    }
    if (summary_line_ != values_line_ && rows_ >= kMinRows && totals_.end_the_rows()) {
      context_.note("line {} is the sum of the rows above, and is taken as data; if it is a total, put # before it",
                    values_line_);
    }
    if (may_have_inner_header_ && inner_header_line_ > 0 && rows_ >= kMinRows) {
      context_.note("line {} counts like a header from pandas, and is taken as data; if it is one, put # before it",
                    inner_header_line_);
    }
  }

 private:
  void watch_points(std::span<const TextField> fields) {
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

  void watch_labels(const Line& line, std::span<const TextField> fields) {
    constexpr std::array kSummaries = {"total"sv, "totals"sv, "grand total"sv, "sum"sv, "mean"sv, "average"sv};
    for (const Index column : dialect_.labels) {
      if (std::ranges::count(kSummaries, lower_case(fields[column].text)) == 0) continue;
      summary_line_ = line.number;
      summary_label_ = fields[column].text;
    }
  }

  void watch_headers(const Line& line, std::span<const TextField> fields) {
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
  Index values_line_ = 0;  ///< Of the last complete row.
  Totals totals_;
};

class TextReader final : public RowReader {
 public:
  TextReader(std::unique_ptr<ByteStream> stream, ReadOptions options)
      : stream_(std::move(stream)),
        options_(std::move(options)),
        context_{*stream_, options_},
        lines_(*stream_),
        dialect_(detect_dialect(lines_, context_)),
        layout_(layout_of(dialect_)),
        doubts_(dialect_, context_),
        row_(layout_.columns.size()),
        integers_(dialect_.header.width) {
    // A fault in the first row says more than the number of columns that came of it.
    advance();
  }

  const std::string& name() const override { return stream_->file().name(); }
  const ArrayLayout& layout() const override { return layout_; }

  double rounding() const override {
    // Short numbers are taken to be exact, or to be %g's six digits less trailing zeros. Up to nine digits are what
    // single precision prints.
    constexpr int kFewestDigits = 6;
    constexpr int kSingleDigits = 9;
    const double spacing = std::pow(10.0, 1 - std::max(digits_, kFewestDigits));
    return std::max(spacing, digits_ <= kSingleDigits ? 0x1p-23 : 0x1p-52);
  }

  Index read(std::span<double> values) override {
    const Index filled = RowReader::read(values);
    stream_->report_rows(rows(), filled < std::ssize(values) ? rows() : 0);
    return filled;
  }

  SourceFile finish() override {
    doubts_.warn_of_open_ones(lines_.last_tight_comment());
    missing_.warn_of_them(*this, "line", rows(), stream_->monitor());
    return stream_->file().finish();
  }

 private:
  std::span<const double> next_row() override {
    for (Index tried = 1; lines_.take(line_); ++tried) {
      // Pixels are such rows, and come by the hundred million. So few digits do not change rounding().
      const bool is_plain = split_small_integers(line_.text, dialect_.delimiter, fields_, integers_);
      if (!is_plain && !split_fields(line_.text, dialect_.delimiter, fields_)) {
        context_.refuse("line {}, column {}: {} has unbalanced quotes; quote whole fields", line_.number,
                        fields_.size(), quote(fields_.back().text));
      }
      if (take_footer()) break;
      check_width();
      count_as_missing(line_.empty_rows);
      ++rows_seen_;
      doubts_.see(line_, fields_);
      if (is_plain) std::ranges::transform(dialect_.columns, row_.begin(), [&](Index at) { return integers_[at]; });
      if (const bool has_numbers = is_plain || parse_row(); take_class(has_numbers)) {
        doubts_.see_values(std::span(row_).first(dialect_.columns.size()));
        return row_;
      }
      if (tried % kLinesPerReport == 0) stream_->report_rows(rows(), 0);
    }
    count_as_missing(lines_.take_last_empty_rows());
    return {};
  }

  /// pandas writes a row of NaN as delimiters alone. Whoever counts the gaps needs it, to keep the other rows' places.
  void count_as_missing(const std::vector<Index>& empty_lines) {
    if (!options_.on_gap || dialect_.delimiter == kSpaces) return;
    for (const Index line : empty_lines) {
      ++rows_seen_;
      tell_of_gap(line, dialect_.columns[0], false);
      for (const Index column : dialect_.columns) missing_.add(line, column);
    }
  }

  /// Whether a line is words alone, in too few cells to be a row. In a single column, a word may be a bad value.
  bool is_note(const Line& line) const {
    const SampleRow row = split_row(line, dialect_.delimiter);
    const Index width = filled_width(row.fields);
    return dialect_.header.width > 1 && row.kinds[0] == CellKind::kWord && !row.has_numbers() &&
           (width == 1 || dialect_.delimiter == kSpaces);
  }

  /// Takes the rest of the file if it is all notes, from this line on.
  bool take_footer() {
    const bool may_be_note = filled_width(fields_) == 1 || dialect_.delimiter == kSpaces;
    if (rows() == 0 || !may_be_note || parse_number(fields_[0].text, dialect_.decimal) || !is_note(line_)) return false;
    Index more = 0;
    for (; lines_.peek(more) != nullptr; ++more) {
      if (more == kMaxFooterLines || !is_note(*lines_.peek(more))) return false;
    }
    do {
      context_.note("line {}: {} is passed over as a note below the table", line_.number, quote(line_.text));
    } while (lines_.take(line_));
    return true;
  }

  void check_width() const {
    const TextHeader& header = dialect_.header;
    if (std::ssize(fields_) < header.width || filled_width(fields_) > header.width) {
      context_.refuse(
          "line {} is ragged: {} has {} field(s), but line {} has {}; give every row the same number of values and the "
          "same delimiter, and put # before notes",
          line_.number, quote(line_.text), fields_.size(), header.width_line, header.width);
    }
    for (const Index column : dialect_.margins) {
      if (fields_[column].text.empty()) continue;
      context_.refuse("line {}, column {}: {} stands in a column that is empty above; remove it, or give ⟨drop⟩ {}",
                      line_.number, column + 1, quote(fields_[column].text), column + 1);
    }
  }

  void tell_of_gap(Index line, Index column, bool is_nan) const {
    options_.on_gap({.row = rows_seen_ - 1,
                     .is_nan = is_nan,
                     .place = fmt::format("row {} (line {}), {}", rows_seen_, line,
                                          describe_column(column, layout_.column_names))});
  }

  /// Ends row_ with its class, if the rows have one, and returns whether it is then complete.
  bool take_class(bool has_numbers) {
    if (!dialect_.classes) return has_numbers;
    const TextField& field = fields_[dialect_.classes->column()];
    if (dialect_.classes->is_gap(field.text)) {
      missing_.add(line_.number, dialect_.classes->column());
      return false;
    }
    if (has_numbers) row_.back() = options_.classify(unescaped(field));
    return has_numbers;
  }

  /// Fills the numbers of row_, and returns whether none is missing.
  bool parse_row() {
    bool complete = true;
    for (std::size_t i = 0; i < dialect_.columns.size(); ++i) {
      const Index column = dialect_.columns[i];
      const std::string_view text = fields_[column].text;
      const std::optional<double> value = parse_number(text, dialect_.decimal);
      if (value && is_finite(*value)) {
        row_[i] = *value;
        if (digits_ < kDoubleDigits && std::ssize(text) > digits_)
          digits_ = std::max(digits_, significant_digits(text));
      } else if (options_.samples && kind_of(text) == CellKind::kMissing) {
        if (options_.on_gap) tell_of_gap(line_.number, column, value.has_value());
        missing_.add(line_.number, column);
        complete = false;
      } else {
        const bool may_be_names = rows() == 0 && layout_.column_names.empty() && !options_.header;
        const bool is_response = !options_.response.empty() && i + 1 == row_.size();
        context_.refuse("line {}, {}: {} {}{}{}", line_.number, describe_column(column, layout_.column_names),
                        quote(text), explain_bad_number(text, dialect_.decimal),
                        is_response ? "" : fmt::format(", or leave the column out with ⟨drop⟩ {}", column + 1),
                        may_be_names ? "; if the line holds names, give ⟨header⟩" : "");
      }
    }
    return complete;
  }

  std::unique_ptr<ByteStream> stream_;
  ReadOptions options_;
  TextContext context_;
  TextLines lines_;
  TextDialect dialect_;
  ArrayLayout layout_;
  TextDoubts doubts_;
  MissingRows missing_;
  Line line_;
  std::vector<TextField> fields_;
  std::vector<double> row_;
  std::vector<double> integers_;  ///< Of all the line's fields.
  Index rows_seen_ = 0;           ///< Complete or not.
  int digits_ = 0;                ///< The most significant digits of any number so far.
};

}  // namespace

std::unique_ptr<ArrayReader> make_text_reader(std::unique_ptr<ByteStream> stream, const ReadOptions& options) {
  return std::make_unique<TextReader>(std::move(stream), options);
}

}  // namespace haarflow
