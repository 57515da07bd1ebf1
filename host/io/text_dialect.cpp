#include "host/io/text_dialect.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "host/core/monitor.hpp"
#include "host/io/quote.hpp"

namespace haarflow {
namespace {

constexpr Index kLinesToCompare = 16;
constexpr std::string_view kDropIndex = "save the table without it (index=False in pandas, row.names=FALSE in R)";

bool is_number(const Field& field) { return parse_number(field.text).has_value(); }

bool is_finite_number(const Field& field) {
  const std::optional<double> value = parse_number(field.text);
  return value && is_finite(*value);
}

/// The first line and the next, split, with what is needed to judge the first.
class FirstLines {
 public:
  FirstLines(TextLines& lines, ByteStream& stream) : lines_(lines), stream_(stream), first_(*lines.peek(0)) {
    // Names may hold any of the delimiters, so a line of numbers is the better witness.
    const Line* second = lines.peek(1);
    delimiter_ = detect_delimiter(second != nullptr ? second->text : first_.text);
    split_line(first_, delimiter_, stream.file(), fields_);
    if (second != nullptr) split_line(*second, delimiter_, stream.file(), next_fields_);
  }

  char delimiter() const { return delimiter_; }
  const std::vector<Field>& fields() const { return fields_; }

  bool has_header() {
    const bool has_word = std::ranges::any_of(fields_, [](const Field& field) { return is_word(field.text); });
    const bool leading_gap = fields_[0].text.empty() && fields_.size() > 1;
    if (fields_[0].text == "Unnamed: 0" || (leading_gap && (has_word || counts_from_zero(1)))) {
      refuse(fmt::format(", column 1: {} stands where pandas and R head an index column, which is not data; {}",
                         quote(fields_[0].text), kDropIndex));
    }
    if (has_word) {
      check_names();
      return true;
    }
    return !next_fields_.empty() && std::ranges::all_of(fields_, is_number) && numbers_are_names();
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    stream_.file().refuse(fmt::format("line {}{}", first_.number, cause));
  }

  void note(std::string_view doubt) const {
    warn(stream_.monitor(), fmt::format("{}: line {} {}", stream_.file().name(), first_.number, doubt));
  }

  void check_names() const {
    const auto word = std::ranges::find_if(fields_, [](const Field& field) { return is_word(field.text); });
    const auto number = std::ranges::find_if(fields_, is_finite_number);
    if (number != fields_.end()) {
      refuse(fmt::format(
          ", column {}: {} is text, but column {} is the number {}; if this line is data, remove the text column or "
          "the row labels; if it is a header or a title, put # before it",
          word - fields_.begin() + 1, quote(word->text), number - fields_.begin() + 1, quote(number->text)));
    }
    if (next_fields_.empty()) {
      refuse(fmt::format(": {} is text, and no rows of numbers follow; check the file", quote(first_.text)));
    }
    if (next_fields_.size() != fields_.size()) {
      refuse(fmt::format(
          ": {} has {} field(s), but line {} has {}; put # before a title, give each column one name, and write "
          "decimal points rather than commas{}",
          quote(first_.text), fields_.size(), lines_.peek(1)->number, next_fields_.size(),
          next_fields_.size() == fields_.size() + 1 ? fmt::format("; if column 1 holds row labels, {}", kDropIndex)
                                                    : ""));
    }
  }

  /// Whether the fields from `first` on read 0, 1, 2 and so on.
  bool counts_from_zero(std::size_t first) const {
    for (std::size_t i = first; i < fields_.size(); ++i) {
      if (fields_[i].text != std::to_string(i - first)) return false;
    }
    return true;
  }

  /// Whether the lines below hold whole numbers of the same range as 0, 1, 2 and so on.
  bool rest_is_like_counting() {
    const auto last = static_cast<double>(fields_.size() - 1);
    double largest = 0;
    std::vector<Field> fields;
    for (Index ahead = 1; ahead <= kLinesToCompare && lines_.peek(ahead) != nullptr; ++ahead) {
      split_fields(lines_.peek(ahead)->text, delimiter_, fields);
      for (const Field& field : fields) {
        if (field.text.find_first_not_of("0123456789") != std::string_view::npos) return false;
        largest = std::max(largest, parse_number(field.text).value_or(0));
      }
    }
    return largest == last;
  }

  bool numbers_are_names() {
    constexpr std::string_view kIfData = "if it is data, put a line of names above it";
    if (counts_from_zero(0)) {
      if (rest_is_like_counting()) {
        note(
            "counts 0, 1, 2, ... like a header from pandas, but the rows below look like it, so it is taken as data; "
            "if it is a header, put # before it");
        return false;
      }
      note(fmt::format("counts 0, 1, 2, ... like a header from pandas, and is taken as one; {}", kIfData));
      return true;
    }
    if (std::ranges::all_of(fields_, &Field::quoted) && std::ranges::none_of(next_fields_, &Field::quoted)) {
      note(fmt::format("has its numbers in quotes, unlike the next, and is taken as a header; {}", kIfData));
      return true;
    }
    return false;
  }

  TextLines& lines_;
  ByteStream& stream_;
  const Line& first_;
  char delimiter_;
  std::vector<Field> fields_;
  std::vector<Field> next_fields_;  ///< Empty if there is only one line.
};

}  // namespace

TextDialect detect_dialect(TextLines& lines, ByteStream& stream) {
  if (lines.peek(0) == nullptr) stream.file().refuse("holds no numbers, only blank lines and comments; check the file");
  FirstLines first(lines, stream);
  TextDialect dialect = {
      .delimiter = first.delimiter(), .columns = std::ssize(first.fields()), .first_line = lines.peek(0)->number};
  if (first.has_header()) {
    for (const Field& field : first.fields()) dialect.names.emplace_back(field.text);
    Line header;
    lines.take(header);
  }
  return dialect;
}

void split_line(const Line& line, char delimiter, const StoredFile& file, std::vector<Field>& fields) {
  if (!split_fields(line.text, delimiter, fields)) {
    file.refuse(fmt::format("line {}, column {}: {} has unbalanced quotes; quote whole fields, each within one line",
                            line.number, fields.size(), quote(fields.back().text)));
  }
}

std::string describe_column(Index column, const std::vector<std::string>& names) {
  if (names.empty()) return fmt::format("column {}", column + 1);
  return fmt::format("column {} ({})", column + 1, quote(names[column]));
}

}  // namespace haarflow
