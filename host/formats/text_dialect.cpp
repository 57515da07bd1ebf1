#include "host/formats/text_dialect.hpp"

namespace haarflow {
namespace {

using Sample = std::span<const Line* const>;

bool has_comma(std::string_view text) { return text.find(',') != std::string_view::npos; }

bool has_unquoted(std::string_view text, char mark) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == mark) return true;
    // A quote that follows a digit or is never closed stands for inches or seconds.
    if (text[at] != '"' || (at > 0 && is_whole_number(text.substr(at - 1, 1)))) continue;
    if (const std::size_t close = closing_quote(text, at); close != std::string_view::npos) at = close;
  }
  return false;
}

/// The lines with a number in them, however they are split. Names and titles may hold any of the delimiters.
std::vector<const Line*> find_witnesses(Sample lines) {
  std::vector<const Line*> witnesses;
  for (const Line* line : lines) {
    const std::string_view text = line->text;
    for (std::size_t start = 0; start < text.size();) {
      const std::size_t end = std::min(text.find_first_of(",;| \t\"", start), text.size());
      if (is_numeric(kind_of(text.substr(start, end - start)))) {
        witnesses.push_back(line);
        break;
      }
      start = end + 1;
    }
  }
  if (witnesses.empty()) witnesses.assign(lines.begin(), lines.end());
  return witnesses;
}

struct Support {
  Index lines = 0;  ///< That a delimiter splits.
  Index bytes = 0;  ///< That it leaves in numbers.
};

Support support_for(char delimiter, Sample lines) {
  Support support;
  for (const Line* line : lines) {
    // Tabs at the ends of a line may be padding.
    if (!has_unquoted(trim(line->text), delimiter)) continue;
    const SampleRow row = split_row(*line, delimiter);
    ++support.lines;
    for (Index i = 0; i < row.size(); ++i) {
      const std::string_view text = row.fields[i].text;
      if (is_numeric(row.kinds[i]) && !text.ends_with(',') && text.find_first_of(";|\t") == std::string_view::npos)
        support.bytes += std::ssize(text);
    }
  }
  return support;
}

/// Whether the lines are like "1,5 2,5": every comma is inside a number, and commas would leave cells like "5 2".
bool spaces_part_decimal_commas(Sample lines) {
  Index fitting = 0;
  Index others = 0;
  for (const Line* line : lines) {
    if (!has_comma(line->text)) continue;
    const SampleRow row = split_row(*line, kSpaces);
    const bool parted = row.count(CellKind::kNumber) > (row.fields[0].quoted && row.size() > 1 ? 0 : 1);
    const bool fits =
        parted && std::ranges::all_of(row.fields, [](const TextField& field) {
          return field.quoted || !has_comma(field.text) || (field.text[0] != ',' && parse_number(field.text, ','));
        });
    ++(fits ? fitting : others);
  }
  return fitting > others;
}

/// For lines that commas split. If they are all like "1,5", they may be one column of decimal commas.
bool is_one_column(Sample all, Sample witnesses, const TextContext& context) {
  const ReadOptions& options = context.options;
  if (!options.may_be_one_column || options.decimal == '.' || witnesses.size() < 2) return false;
  const Line* first = nullptr;
  const Line* shorter = nullptr;
  bool padded = false;
  for (const Line* line : witnesses) {
    const std::string_view text = trim(line->text);
    if (first == nullptr && kind_of(text) == CellKind::kWord) continue;
    if (kind_of(text) == CellKind::kFormatted && has_comma(text) && parse_written(text, '.')) {
      if (first == nullptr) first = line;
      continue;
    }
    if (!parse_number(text, ',')) return false;
    if (first == nullptr && has_comma(text)) first = line;
    if (shorter == nullptr && !has_comma(text)) shorter = line;
    // Nobody writes a second column as 05.
    const std::size_t zero = text.find(",0");
    padded = padded || (zero != std::string_view::npos && is_whole_number(text.substr(zero + 2, 1)));
  }
  if (first == nullptr) return false;
  if (options.decimal == ',') return true;
  const auto place = std::ranges::find(all, first);
  const Line* above = place == all.begin() ? nullptr : *(place - 1);
  if (above != nullptr && split_row(*above, ',').size() == 2) {
    // A space after the comma, which the rows lack, may make it prose rather than two names.
    if (above->text.find(", ") == std::string_view::npos) return false;
  } else if (padded) {
    return true;
  }
  if (shorter != nullptr) {
    context.refuse(
        "line {} is ragged: it has 1 field, but line {} has 2; complete it, or give ⟨decimal⟩ , if this is one column "
        "with decimal commas",
        shorter->number, first->number);
  }
  context.refuse(
      "line {}: {} and the lines like it could be two columns, or one column with a comma in each number; give "
      "⟨delimiter⟩ , for two columns, or ⟨decimal⟩ , for decimal commas",
      first->number, quote(first->text));
}

bool is_zero_padded(std::string_view digits) { return digits.size() > 1 && digits[0] == '0'; }

/// Reads rows of whole numbers as pairs, each the two sides of a decimal comma.
struct CommaPairs {
  const SampleRow* telltale = nullptr;  ///< The first row with a pair that two columns would hardly give.
  std::set<std::size_t> whole_lengths = {};
  std::set<std::size_t> fraction_lengths = {};

  /// Returns whether the row can be read so.
  bool see(const SampleRow& row) {
    const Index width = filled_width(row.fields);
    for (Index i = 0; i + 1 < width; i += 2) {
      const std::string_view whole = row.fields[i].text;
      const std::string_view digits = whole.substr(whole.starts_with('-') ? 1 : 0);
      const std::string_view fraction = row.fields[i + 1].text;
      const bool touch = fraction.data() - whole.data() == std::ssize(whole) + 1;
      if (!touch || !is_whole_number(digits) || is_zero_padded(digits) || !is_whole_number(fraction)) return false;
      const bool after_space = i > 0 && row.line->text[whole.data() - row.line->text.data() - 1] == ' ';
      if (telltale == nullptr && (whole == "-0" || is_zero_padded(fraction) || after_space)) telltale = &row;
      whole_lengths.insert(whole.size());
      fraction_lengths.insert(fraction.size());
    }
    return width > 0 && width % 2 == 0;
  }
};

}  // namespace

char find_delimiter(Sample lines, const TextContext& context) {
  if (context.options.delimiter) return *context.options.delimiter;
  const std::vector<const Line*> witnesses = find_witnesses(lines);
  char best = kSpaces;
  Index most_bytes = -1;
  // The comma comes last, because beside any of the others it is a decimal comma.
  for (const char delimiter : {'|', ';', '\t', ','}) {
    const Support support = support_for(delimiter, witnesses);
    if (2 * support.lines < std::ssize(witnesses) || support.bytes <= most_bytes) continue;
    best = delimiter;
    most_bytes = support.bytes;
  }
  if (best != ',' && best != kSpaces) return best;
  if (spaces_part_decimal_commas(witnesses) || is_one_column(lines, witnesses, context)) return kSpaces;
  const auto is_grouped = [](const Line* line) {
    return trim(line->text).find(' ') <= 4 && parse_written(trim(line->text), '.');
  };
  if (context.options.may_be_one_column && lines.size() > 1 && std::ranges::all_of(lines, is_grouped)) {
    context.note(
        "read as two columns or more, though each space could be a thousands separator; if it is, give ⟨delimiter⟩ "
        "tab");
  }
  return best;
}

void check_commas_part_fields(std::span<const SampleRow> rows, const TextContext& context) {
  constexpr Index kFewestAlike = 5;  // In fewer rows, the lengths may agree by chance.
  const ReadOptions& options = context.options;
  if (options.decimal ? options.decimal == '.' : options.delimiter.has_value()) return;
  CommaPairs pairs;
  if (!std::ranges::all_of(rows, [&](const SampleRow& row) { return pairs.see(row); })) return;
  const SampleRow& row = pairs.telltale != nullptr ? *pairs.telltale : rows[0];
  const Index width = filled_width(row.fields);
  const std::string readings = fmt::format("line {}: {} could be {} whole numbers, or {} with a decimal comma",
                                           row.line->number, quote(row.line->text), width, width / 2);
  if (pairs.telltale != nullptr || options.decimal == ',') {
    context.refuse("{}; give ⟨decimal⟩ . for the first, or save the file with semicolons for the second", readings);
  }
  if (std::ssize(rows) >= kFewestAlike && pairs.fraction_lengths.size() == 1 && pairs.whole_lengths.size() > 1) {
    context.note("{}, and is taken as the first; if that is wrong, save the file with semicolons", readings);
  }
}

}  // namespace haarflow
