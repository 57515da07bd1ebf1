#include "host/formats/text_dialect.hpp"

namespace haarflow {
namespace {

using Rows = std::span<const SampleRow>;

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

using Lines = std::span<const Line* const>;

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
std::vector<const Line*> find_witnesses(Lines lines) {
  std::vector<const Line*> witnesses;
  for (const Line* line : lines) {
    const std::string_view text = line->text;
    for (std::size_t start = 0; start < text.size();) {
      const std::size_t end = std::min(text.find_first_of(",; \t\"", start), text.size());
      const CellKind kind = kind_of(text.substr(start, end - start));
      if (kind == CellKind::kNumber || kind == CellKind::kFormatted) {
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

Support support_for(char delimiter, Lines lines) {
  Support support;
  for (const Line* line : lines) {
    // Tabs at the ends of a line may be padding.
    if (!has_unquoted(trim(line->text), delimiter)) continue;
    const SampleRow row = split_row(*line, delimiter);
    ++support.lines;
    for (Index i = 0; i < row.size(); ++i) {
      const std::string_view text = row.fields[i].text;
      const bool numeric = row.kinds[i] == CellKind::kNumber || row.kinds[i] == CellKind::kFormatted;
      if (numeric && !text.ends_with(',') && text.find_first_of(";\t") == std::string_view::npos)
        support.bytes += std::ssize(text);
    }
  }
  return support;
}

/// Whether the lines are like "1,5 2,5": every comma is inside a number, and commas would leave cells like "5 2".
bool spaces_part_decimal_commas(Lines lines) {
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
bool is_one_column(Lines all, Lines witnesses, const TextContext& context) {
  const ReadOptions& options = context.options;
  if (!options.may_be_one_column || options.decimal == '.' || witnesses.size() < 2) return false;
  const Line* first = nullptr;
  const Line* shorter = nullptr;
  bool padded = false;
  for (const Line* line : witnesses) {
    const std::string_view text = trim(line->text);
    if (first == nullptr && kind_of(text) == CellKind::kWord) continue;
    if (kind_of(text) == CellKind::kFormatted && could_be_grouped(text.substr(0, text.find('.')), ',')) {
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

/// The numbers that hold one of the two marks.
struct MarkUse {
  Index certain = 0;  ///< Those where it cannot part thousands.
  const Line* doubtful_line = nullptr;
  std::string_view doubtful = {};

  void see(std::string_view number, char mark, const Line* line) {
    if (number.find(mark) == std::string_view::npos) return;
    if (!could_be_grouped(number, mark)) {
      ++certain;
    } else if (doubtful_line == nullptr) {
      doubtful_line = line;
      doubtful = number;
    }
  }
};

}  // namespace

Index filled_cells(const SampleRow& row) {
  return std::ranges::count_if(row.fields, [](const TextField& field) { return !field.text.empty(); });
}

bool starts_with_quoted_numbers(Rows rows) {
  const auto is_label = [](const SampleRow& row) {
    return row.fields[0].quoted && is_whole_number(row.fields[0].text);
  };
  return std::ranges::all_of(rows, is_label) && !std::ranges::all_of(rows, quotes_last_number);
}

bool starts_with_labels(Rows rows) {
  const auto is_label = [](const SampleRow& row) {
    return row.kinds[0] == CellKind::kWord || row.kinds[0] == CellKind::kCode ||
           (row.fields[0].quoted && is_whole_number(row.fields[0].text));
  };
  const auto is_text = [](const SampleRow& row) { return row.kinds[0] != CellKind::kNumber; };
  if (starts_with_quoted_numbers(rows)) return true;
  if (std::ranges::all_of(rows, is_label) && std::ranges::any_of(rows, is_text)) return true;
  const Index start = rows[0].fields[0].text == "0" ? 0 : 1;
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (rows[i].fields[0].text != std::to_string(start + i)) return false;
  }
  return std::ssize(rows) >= kFewestForPattern;
}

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

bool hold_counts_up_to(Rows rows, Index last) {
  double largest = 0;
  for (const SampleRow& row : rows) {
    const std::vector<double> values = whole_numbers(row);
    if (values.empty()) return false;
    largest = std::max(largest, std::ranges::max(values));
  }
  return largest == static_cast<double>(last);
}

bool alone_is_quoted(const SampleRow& row, Rows below) {
  return quotes_all(row) && !quotes_last_number(below[0]) && std::ranges::none_of(below, quotes_a_number);
}

bool alone_rises(const SampleRow& row, Rows below) {
  const std::vector<double> values = whole_numbers(row);
  return std::ssize(values) >= kFewestForPattern && std::ssize(below) >= kFewestForPattern &&
         std::ranges::adjacent_find(values, std::greater_equal()) == values.end() &&
         (std::ranges::all_of(below, has_other_numbers) ||
          (steps_evenly(row) && std::ranges::none_of(below, steps_evenly)));
}

char detect_delimiter(Lines lines, const TextContext& context) {
  if (context.options.delimiter) return *context.options.delimiter;
  const std::vector<const Line*> witnesses = find_witnesses(lines);
  char best = kSpaces;
  Index most_bytes = -1;
  // The comma comes last, because beside either of the others it is a decimal comma.
  for (const char delimiter : {';', '\t', ','}) {
    const Support support = support_for(delimiter, witnesses);
    if (2 * support.lines < std::ssize(witnesses) || support.bytes <= most_bytes) continue;
    best = delimiter;
    most_bytes = support.bytes;
  }
  if (best != ',' && best != kSpaces) return best;
  if (spaces_part_decimal_commas(witnesses) || is_one_column(lines, witnesses, context)) return kSpaces;
  return best;
}

void check_commas_part_fields(std::span<const SampleRow> rows, const TextContext& context) {
  constexpr Index kFewestRows = 5;  // In fewer, the lengths may agree by chance.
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
  if (std::ssize(rows) >= kFewestRows && pairs.fraction_lengths.size() == 1 && pairs.whole_lengths.size() > 1) {
    context.note("{}, and is taken as the first; if that is wrong, save the file with semicolons", readings);
  }
}

char detect_decimal(std::span<const SampleRow> rows, std::span<const Index> columns, char delimiter,
                    const TextContext& context) {
  if (context.options.decimal) return *context.options.decimal;
  MarkUse points;
  MarkUse commas;
  bool has_whole_numbers = false;
  for (const SampleRow& row : rows) {
    for (const Index column : columns) {
      if (column >= row.size() || row.kinds[column] != CellKind::kNumber) continue;
      const std::string_view text = row.fields[column].text;
      points.see(text, '.', row.line);
      commas.see(text, ',', row.line);
      has_whole_numbers = has_whole_numbers || text.find_first_of(".,") == std::string_view::npos;
    }
  }
  if (points.certain + commas.certain > 0) return commas.certain > points.certain ? ',' : '.';
  const auto refuse = [&](const MarkUse& use, char mark, const char* name) {
    context.refuse(
        "line {}: {} could have a decimal {} or a thousands separator; give ⟨decimal⟩ {} for the first, or save the "
        "numbers without separators",
        use.doubtful_line->number, quote(use.doubtful), name, mark);
  };
  if (commas.doubtful_line != nullptr) refuse(commas, ',', "comma");
  // Semicolons come from the locales that group by points.
  if (points.doubtful_line != nullptr && delimiter == ';' && has_whole_numbers) refuse(points, '.', "point");
  return '.';
}

}  // namespace haarflow
