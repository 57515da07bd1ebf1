#include "host/io/text_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/io/quote.hpp"
#include "host/io/text_dialect.hpp"
#include "host/io/text_doubts.hpp"

namespace haarflow {
namespace {

constexpr int kDoubleDigits = 17;

class TextReader final : public ArrayReader {
 public:
  TextReader(std::unique_ptr<ByteStream> stream, const ReadOptions& options)
      : stream_(std::move(stream)),
        lines_(*stream_),
        dialect_(detect_dialect(lines_, *stream_)),
        layout_{.shape = {kUnknownRows, dialect_.columns}, .column_names = dialect_.names},
        doubts_(*stream_, dialect_, options) {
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
    doubts_.warn_of_open_ones();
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
    doubts_.see(line_, fields_, row_[0]);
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

  std::unique_ptr<ByteStream> stream_;
  TextLines lines_;
  TextDialect dialect_;
  ArrayLayout layout_;
  TextDoubts doubts_;
  Line line_;
  std::vector<Field> fields_;
  std::vector<double> row_;
  Index taken_ = 0;  ///< Of row_.
  Index rows_ = 0;
  int digits_ = 0;  ///< The most significant digits of any number so far.
};

}  // namespace

std::unique_ptr<ArrayReader> make_text_reader(std::unique_ptr<ByteStream> stream, const ReadOptions& options) {
  return std::make_unique<TextReader>(std::move(stream), options);
}

}  // namespace haarflow
