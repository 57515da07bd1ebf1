#include "host/io/text_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/io/missing_rows.hpp"
#include "host/io/quote.hpp"
#include "host/io/row_reader.hpp"
#include "host/io/text_dialect.hpp"
#include "host/io/text_doubts.hpp"

namespace haarflow {
namespace {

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
        context_.refuse(fmt::format("line {}, column {}: {} has unbalanced quotes; quote whole fields", line_.number,
                                    fields_.size(), quote(fields_.back().text)));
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
      context_.note(
          fmt::format("line {}: {} is passed over as a note below the table", line_.number, quote(line_.text)));
    } while (lines_.take(line_));
    return true;
  }

  void check_width() const {
    const TextHeader& header = dialect_.header;
    if (std::ssize(fields_) < header.width || filled_width(fields_) > header.width) {
      context_.refuse(fmt::format(
          "line {} is ragged: {} has {} field(s), but line {} has {}; give every row the same number of values and "
          "the same delimiter, and put # before notes",
          line_.number, quote(line_.text), fields_.size(), header.width_line, header.width));
    }
    for (const Index column : dialect_.margins) {
      if (fields_[column].text.empty()) continue;
      context_.refuse(
          fmt::format("line {}, column {}: {} stands in a column that is empty above; remove it, or give --drop {}",
                      line_.number, column + 1, quote(fields_[column].text), column + 1));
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
    const Field& field = fields_[dialect_.classes->column()];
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
        context_.refuse(
            fmt::format("line {}, {}: {} {}{}{}", line_.number, describe_column(column, layout_.column_names),
                        quote(text), explain_bad_number(text, dialect_.decimal),
                        is_response ? "" : fmt::format(", or leave the column out with --drop {}", column + 1),
                        may_be_names ? "; if the line holds names, give --header" : ""));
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
  std::vector<Field> fields_;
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
