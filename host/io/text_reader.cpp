#include "host/io/text_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/core/monitor.hpp"
#include "host/io/quote.hpp"
#include "host/io/text_dialect.hpp"

namespace haarflow {
namespace {

constexpr int kDoubleDigits = 17;
/// So few rows count upwards by chance.
constexpr Index kMinIndexRows = 5;

/// Whether a line could be one number with a decimal comma or a thousands separator, such as -12,5 or 1,234.5.
bool could_be_one_number(std::string_view line) {
  line = trim(line);
  if (line.starts_with('-') || line.starts_with('+')) line.remove_prefix(1);
  const std::size_t comma = line.find_first_not_of("0123456789");
  if (comma == 0 || comma == std::string_view::npos || line[comma] != ',') return false;
  const std::string_view tail = line.substr(comma + 1);
  const std::size_t digits = tail.find_first_not_of("0123456789");
  if (digits == std::string_view::npos) return true;
  return digits > 0 && (tail[digits] == 'e' || tail[digits] == 'E' || (digits == 3 && comma <= 3 && tail[3] == '.'));
}

class TextReader final : public ArrayReader {
 public:
  TextReader(std::unique_ptr<ByteStream> stream, const ReadOptions& options)
      : stream_(std::move(stream)),
        lines_(*stream_),
        dialect_(detect_dialect(lines_, *stream_)),
        layout_{.shape = {kUnknownRows, dialect_.columns}, .column_names = dialect_.names},
        may_be_one_column_(options.may_be_one_column && dialect_.columns == 2 && dialect_.names.empty()) {
    // A fault in the first row says more than the number of columns that came of it.
    next_row();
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
    Index filled = 0;
    while (filled < std::ssize(values) && (taken_ < std::ssize(row_) || next_row())) {
      const Index count = std::min(std::ssize(values) - filled, std::ssize(row_) - taken_);
      std::copy_n(&row_[taken_], count, &values[filled]);
      taken_ += count;
      filled += count;
    }
    stream_->report_rows(rows_, filled < std::ssize(values) ? rows_ : 0);
    return filled;
  }

  SourceFile finish() override {
    if (may_be_one_column_ && rows_ > 1) {
      warn(stream_->monitor(),
           fmt::format("{}: read as two columns, though each line could be one number with a comma in it; if it is, "
                       "write numbers as 1234.5; if not, a header line settles it",
                       name()));
    }
    if (first_column_counts_ && rows_ >= kMinIndexRows && dialect_.columns > 1) {
      warn(stream_->monitor(), fmt::format("{}: {} counts the rows, and is taken as data; if it is an index, remove it",
                                           name(), describe_column(0, dialect_.names)));
    }
    return stream_->file().finish();
  }

 private:
  bool next_row() {
    if (!lines_.take(line_)) return false;
    split_line(line_, dialect_.delimiter, stream_->file(), fields_);
    if (std::ssize(fields_) != dialect_.columns) {
      stream_->file().refuse(fmt::format(
          "line {}: {} has {} field(s), but line {} has {}; give every row the same number of values and the same "
          "delimiter, and put # before titles and notes",
          line_.number, quote(line_.text), fields_.size(), dialect_.first_line, dialect_.columns));
    }
    row_.resize(dialect_.columns);
    for (Index column = 0; column < dialect_.columns; ++column) row_[column] = number_in(column);
    watch_for_other_readings();
    ++rows_;
    taken_ = 0;
    return true;
  }

  double number_in(Index column) {
    const std::string_view text = fields_[column].text;
    const std::optional<double> value = parse_number(text);
    if (!value || !is_finite(*value)) {
      stream_->file().refuse(fmt::format("line {}, {}: {} {}", line_.number, describe_column(column, dialect_.names),
                                         quote(text), explain_bad_number(text)));
    }
    if (digits_ < kDoubleDigits && std::ssize(text) > digits_) digits_ = std::max(digits_, significant_digits(text));
    return *value;
  }

  void watch_for_other_readings() {
    if (rows_ == 0) first_value_ = row_[0];
    first_column_counts_ = first_column_counts_ && (first_value_ == 0 || first_value_ == 1) &&
                           row_[0] == first_value_ + static_cast<double>(rows_);

    may_be_one_column_ = may_be_one_column_ && could_be_one_number(line_.text);
    if (!may_be_one_column_) return;
    const std::string_view second = fields_[1].text;
    if (second.size() > 1 && second[0] == '0' && second[1] >= '0' && second[1] <= '9') {
      stream_->file().refuse(
          fmt::format("line {}: {} looks like one number with a decimal comma or a thousands separator; write numbers "
                      "as 1234.5, or add a header line if these are two columns",
                      line_.number, quote(line_.text)));
    }
  }

  std::unique_ptr<ByteStream> stream_;
  TextLines lines_;
  TextDialect dialect_;
  ArrayLayout layout_;
  Line line_;
  std::vector<Field> fields_;
  std::vector<double> row_;
  Index taken_ = 0;  ///< Of row_.
  Index rows_ = 0;
  int digits_ = 0;  ///< The most significant digits of any number so far.

  // Other readings that every row so far allows.
  bool may_be_one_column_;
  bool first_column_counts_ = true;
  double first_value_ = 0;
};

}  // namespace

std::unique_ptr<ArrayReader> make_text_reader(std::unique_ptr<ByteStream> stream, const ReadOptions& options) {
  return std::make_unique<TextReader>(std::move(stream), options);
}

}  // namespace haarflow
