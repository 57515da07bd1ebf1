#include "host/formats/text_dialect.hpp"

namespace haarflow {
namespace {

// The delimiter and the decimal mark of a text. Each is refused if two are equally likely.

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

Support support_for(char delimiter, Lines lines) {
  Support support;
  for (const Line* line : lines) {
    // Tabs at the ends of a line may be padding.
    if (!has_unquoted(trim(line->text), delimiter)) continue;
    const SampleRow row = split_row(*line, delimiter);
    ++support.lines;
    for (Index i = 0; i < row.size(); ++i) {
      const std::string_view text = row.fields[i].text;
      if (is_numeric(row.kinds[i]) && !text.ends_with(',') && text.find_first_of(";\t") == std::string_view::npos)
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

/// For rows of data that commas split, with no header to count the columns. Objects to whole numbers that pair up like
/// the two sides of decimal commas, as in 1,05,-0,25.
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

/// Judges by the given columns of rows of data.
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

// The columns that are read, and what the first lines state themselves.

/// Beyond these, text columns are listed without an example each.
constexpr std::size_t kMostExamples = 12;

/// What one column holds in the sample.
struct Census {
  Index numbers = 0;  ///< Also those in a form that is not read, so that they are refused rather than left out.
  Index texts = 0;
  bool blank = true;
  bool has_nan = false;
  std::string_view example = {};  ///< The first text.

  Census(std::span<const SampleRow> rows, Index column) {
    for (const SampleRow& row : rows) {
      if (column >= row.size() || row.fields[column].text.empty()) continue;
      blank = false;
      const CellKind kind = row.kinds[column];
      if (kind == CellKind::kMissing && parse_number(row.fields[column].text, '.')) has_nan = true;
      if (is_numeric(kind)) ++numbers;
      if (is_text(kind) && texts++ == 0) example = row.fields[column].text;
    }
  }

  std::string describe_text() const {
    const bool code = kind_of(example) == CellKind::kCode;
    return fmt::format("{} such as {}{}", code ? "numbers with a unit, dates or codes" : "text", quote(example),
                       numbers > 0 ? fmt::format(", beside {} number(s)", numbers) : "");
  }
};

/// Sorts the chosen columns into those that are read, margins, and those that are left out with a warning.
void sort_columns(std::span<const Index> chosen, std::span<const SampleRow> rows, TextDialect& dialect,
                  const TextContext& context) {
  const TextHeader& header = dialect.header;
  const bool samples = context.options.samples;
  const Index label_columns = std::max<Index>(header.label_columns, starts_with_quoted_numbers(rows) ? 1 : 0);
  std::vector<Index> empty;
  std::vector<Index> unexplained;
  for (const Index column : chosen) {
    const Census census(rows, column);
    const auto leave_out = [&](std::string_view content) {
      dialect.labels.push_back(column);
      if (dialect.labels.size() > kMostExamples) return unexplained.push_back(column);
      context.note("left out {}, which holds {}", describe_column(column, header.names), content);
    };
    const bool unnamed = header.names.empty() || header.names[column].empty();
    const bool leading = column == std::ssize(dialect.margins);
    if (census.blank && unnamed && leading) {
      dialect.margins.push_back(column);
    } else if (column < label_columns || (!samples && leading && census.numbers == 0 && census.texts > 0)) {
      leave_out(census.texts > 0 ? "row labels: " + census.describe_text() : "row labels, as pandas and R write them");
    } else if (samples && census.texts > census.numbers) {
      leave_out(census.describe_text());
    } else if (samples && census.texts + census.numbers == 0 && !(census.has_nan && context.options.on_gap)) {
      empty.push_back(column);
    } else {
      dialect.columns.push_back(column);
    }
  }
  if (!unexplained.empty()) {
    context.note("also left out {}, for text, units or dates", list_columns(unexplained, header.names));
  }
  if (!empty.empty()) {
    context.note("left out {}, with no value in the first {} rows", list_columns(empty, header.names), rows.size());
  }
  if (dialect.columns.empty()) {
    context.refuse("has no column of numbers{}; check the file, and ⟨delimiter⟩",
                   context.options.response.empty() ? "" : " to serve as a feature");
  }
}

/// Takes the line "sep=;" by which a file tells Excel its delimiter.
std::optional<char> take_stated_delimiter(TextLines& lines) {
  constexpr std::string_view kKey = "sep=";
  const Line* first = lines.peek(0);
  if (first == nullptr || !first->text.starts_with(kKey) || first->text.size() != kKey.size() + 1) return std::nullopt;
  Line line;
  lines.take(line);
  return line.text.back();
}

/// Whether the comment above a table of numbers is its header, as numpy.savetxt writes one. Since it may as well be
/// prose, it takes an option that speaks of a header or of names.
bool is_header_in_comment(const SampleRow& comment, std::span<const SampleRow> rows, const ReadOptions& options) {
  const SampleRow& first = rows[0];
  if (options.header != false && comment.size() == first.size() && first.has_numbers() &&
      names_response({&comment, 1}, options) && !names_response(rows, options)) {
    return true;
  }
  const auto has_name = [](const std::vector<std::string>& words) {
    return !std::ranges::all_of(words, [](const std::string& word) { return is_whole_number(trim(word)); });
  };
  return options.header.value_or(has_name(options.columns) || has_name(options.drop)) &&
         comment.count(CellKind::kWord) > 0 && !comment.has_numbers() && comment.size() == first.size() &&
         first.has_numbers() && first.count(CellKind::kWord) == 0;
}

}  // namespace

TextDialect detect_dialect(TextLines& lines, const TextContext& context) {
  const ReadOptions& options = context.options;
  const std::optional<char> stated = take_stated_delimiter(lines);
  const std::vector<const Line*> sample = lines.peek_sample();
  if (sample.empty()) context.refuse("holds no numbers, only blank lines and comments; check the file");

  TextDialect dialect = {.delimiter = stated && !options.delimiter ? *stated : detect_delimiter(sample, context)};
  std::vector<SampleRow> rows;
  rows.reserve(sample.size());
  for (const Line* line : sample) rows.push_back(split_row(*line, dialect.delimiter));
  const SampleRow comment = split_row(lines.opening_comment(), dialect.delimiter);
  const bool in_comment = is_header_in_comment(comment, rows, options);
  if (in_comment) {
    rows.insert(rows.begin(), comment);
    context.note("line {}: the comment {} is taken as the header", comment.line->number,
                 quote(trim(comment.line->text)));
  }
  dialect.header = find_header(rows, dialect.delimiter, context);
  const std::span<const SampleRow> data = std::span(rows).subspan(dialect.header.lines);
  if (dialect.delimiter == ',' && dialect.header.names.empty()) check_commas_part_fields(data, context);

  const auto [chosen, response] = choose_columns(dialect.header.width, dialect.header.names, options,
                                                 context.stream.file().name(), context.stream.monitor());
  if (options.columns.empty()) {
    sort_columns(chosen, data, dialect, context);
  } else {
    dialect.columns = chosen;
  }
  if (options.narrow) {
    dialect.columns = options.narrow(
        {.columns = dialect.columns, .column_names = dialect.header.names, .width = dialect.header.width});
  }
  if (response && options.classify) {
    dialect.classes.emplace(data, *response);
  } else if (response) {
    check_holds_numbers(data, *response, dialect.header.names, context);
    dialect.columns.push_back(*response);
  }
  dialect.decimal = detect_decimal(data, dialect.columns, dialect.delimiter, context);
  Line above;
  for (Index i = in_comment ? 1 : 0; i < dialect.header.lines; ++i) lines.take(above);
  return dialect;
}

}  // namespace haarflow
