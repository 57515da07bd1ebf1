#include "host/formats/text_dialect.hpp"

namespace haarflow {
namespace {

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
      if (kind == CellKind::kNumber || kind == CellKind::kFormatted) ++numbers;
      if ((kind == CellKind::kWord || kind == CellKind::kCode) && texts++ == 0) example = row.fields[column].text;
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
