#include "host/io/text_doubts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "host/core/monitor.hpp"
#include "host/io/quote.hpp"

namespace haarflow {
namespace {

/// Fewer rows may count upwards by chance.
constexpr Index kMinIndexRows = 5;
constexpr std::size_t kGroupDigits = 3;

std::size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

std::string_view without_sign(std::string_view text) {
  return text.starts_with('-') || text.starts_with('+') ? text.substr(1) : text;
}

/// Whether a line could be one number with a decimal comma or a thousands separator, such as -12,5 or 1,234.5.
bool could_be_one_number(std::string_view line) {
  line = without_sign(trim(line));
  const std::size_t head = leading_digits(line);
  if (head == 0 || !line.substr(head).starts_with(',')) return false;
  const std::size_t tail = leading_digits(line.substr(head + 1));
  const std::string_view rest = line.substr(head + 1 + tail);
  const bool grouped = head <= kGroupDigits && tail == kGroupDigits && rest.starts_with('.');
  return tail > 0 && (rest.empty() || rest[0] == 'e' || rest[0] == 'E' || grouped);
}

}  // namespace

TextDoubts::TextDoubts(ByteStream& stream, const TextDialect& dialect, const ReadOptions& options)
    : stream_(stream),
      dialect_(dialect),
      may_be_one_column_(options.may_be_one_column && dialect.columns == 2 && dialect.names.empty()),
      may_have_index_(dialect.columns > 1),
      // Spreadsheets that group by points write semicolons or tabs.
      may_group_by_points_(dialect.delimiter == ';' || dialect.delimiter == '\t' || dialect.columns == 1) {}

void TextDoubts::see(const Line& line, std::span<const Field> fields, double first) {
  if (rows_ == 0) first_value_ = first;
  may_have_index_ =
      may_have_index_ && (first_value_ == 0 || first_value_ == 1) && first == first_value_ + static_cast<double>(rows_);
  if (may_be_one_column_) watch_commas(line, fields);
  if (may_group_by_points_) watch_points(fields);
  ++rows_;
}

void TextDoubts::watch_commas(const Line& line, std::span<const Field> fields) {
  may_be_one_column_ = could_be_one_number(line.text);
  if (may_be_one_column_ && fields[1].text.starts_with('0') && leading_digits(fields[1].text) > 1) {
    stream_.file().refuse(
        fmt::format("line {}: {} looks like one number with a decimal comma or a thousands separator; write numbers "
                    "as 1234.5, or add a header line if these are two columns",
                    line.number, quote(line.text)));
  }
}

void TextDoubts::watch_points(std::span<const Field> fields) {
  for (const Field& field : fields) {
    const std::string_view text = without_sign(field.text);
    const std::size_t head = leading_digits(text);
    const std::string_view rest = text.substr(head);
    const bool grouped = text[0] != '0' && rest.starts_with('.') && rest.size() == 1 + kGroupDigits &&
                         leading_digits(rest.substr(1)) == kGroupDigits;
    if (head == 0 || head > kGroupDigits || !(grouped || rest.empty())) {
      may_group_by_points_ = false;
      return;
    }
    has_ungrouped_ = has_ungrouped_ || !grouped;
    if (grouped && first_grouped_.empty()) first_grouped_ = field.text;
  }
}

void TextDoubts::warn_of_open_ones() const {
  const auto note = [&](std::string_view doubt) {
    warn(stream_.monitor(), fmt::format("{}: {}", stream_.file().name(), doubt));
  };
  if (may_be_one_column_ && rows_ > 1) {
    note(
        "read as two columns, though each line could be one number with a comma in it; if it is, write numbers as "
        "1234.5; if not, a header line settles it");
  }
  if (may_have_index_ && rows_ >= kMinIndexRows) {
    note(fmt::format("{} counts the rows, and is taken as data; if it is an index, remove it",
                     describe_column(0, dialect_.names)));
  }
  if (may_group_by_points_ && has_ungrouped_ && !first_grouped_.empty()) {
    note(
        fmt::format("the point in {} is read as a decimal point, though every point in the file could be a thousands "
                    "separator; if they are, save the numbers without them",
                    quote(first_grouped_)));
  }
}

}  // namespace haarflow
