// The names and kinds of a table's columns.
#include "host/formats/table.hpp"

namespace haarflow {
namespace {

constexpr std::size_t kLongestList = 40;

/// Parted by what is no letter, and where a capital follows a small letter.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  char before = 0;
  for (const char c : text) {
    const bool is_new = !starts_letter(before) || (before >= 'a' && c <= 'Z');
    if (starts_letter(c)) (is_new ? words.emplace_back() : words.back()) += lower_case({&c, 1});
    before = c;
  }
  return words;
}

/// Such as 2024-01-31, 31.01.2024, 2024/01, 12:30 or 31 Jan 2024; but not the range 18-25.
bool is_date(std::string_view text) {
  constexpr std::string_view kMonths =
      " january february march april may june july august september october november december";
  if (text.find_first_of("0123456789") == std::string_view::npos) return false;
  const std::vector<std::string> words = words_of(text);
  const auto is_month = [&](const std::string& word) {
    return word.size() > 2 && kMonths.find(' ' + word) != std::string_view::npos;
  };
  if (std::ranges::any_of(words, is_month)) return true;
  const auto marks = std::ranges::count_if(text, [](char c) { return c == '-' || c == '/' || c == '.'; });
  const bool year_first = marks == 1 && text.size() == 7 && is_whole_number(text.substr(0, 4));
  return is_whole_number(text.substr(0, 1)) &&
         (text.find(':') != std::string_view::npos || (words.empty() && (marks > 1 || year_first)));
}

}  // namespace

std::string describe_column(Index column, const std::vector<std::string>& names) {
  if (names.empty() || names[column].empty()) return fmt::format("column {}", column + 1);
  return fmt::format("column {} ({})", column + 1, quote(names[column]));
}

std::string name_of_column(Index column, const std::vector<std::string>& names) {
  return names.empty() || names[column].empty() ? std::to_string(column + 1) : names[column];
}

std::string list_columns(std::span<const Index> columns, const std::vector<std::string>& names) {
  std::vector<std::string> items;
  while (!columns.empty() && items.size() < kLongestList) {
    Index run = 1;
    while (names.empty() && run < std::ssize(columns) && columns[run] == columns[0] + run) ++run;
    if (run < 3) run = 1;
    items.push_back(run == 1 ? describe_column(columns[0], names)
                             : fmt::format("columns {} to {}", columns[0] + 1, columns[0] + run));
    columns = columns.subspan(run);
  }
  return fmt::format("{}{}", fmt::join(items, ", "),
                     columns.empty() ? "" : fmt::format(" and {} more", columns.size()));
}

bool Column::lacks(std::string_view text) const {
  if (!is_missing(text)) return false;
  return has_numbers() || (std::ranges::count(levels, text) == 0 && lower_case(text) != "none");
}

Column find_kind(std::span<const Cell> cells) {
  constexpr Index kMostRareLevels = 20;
  std::map<std::string_view, Index> units;
  std::set<std::string_view> distinct;
  Index numbers = 0, texts = 0, booleans = 0, dates = 0;
  std::string_view example;
  Column column = {.content = "no value"};
  for (const auto [text, line] : cells) {
    const CellKind kind = kind_of(text);
    if (kind == CellKind::kMissing) continue;
    if (is_numeric(kind) && distinct.size() < 2) distinct.insert(text);
    if (is_numeric(kind)) {
      ++numbers;
      ++units[kind == CellKind::kNumber ? "" : unit_of(text)];
      continue;
    }
    if (texts++ == 0) example = text;
    distinct.insert(text);
    if (const std::optional<bool> truth = parse_boolean(text)) {
      ++booleans;
      column.truths[*truth ? 1 : 0] = text;
    }
    dates += is_date(text) ? 1 : 0;
  }
  if (distinct.size() < 2 || distinct.contains("+")) column.levels = {"-"};
  if (numbers + texts == 0) return column;
  column.content =
      fmt::format("such as {}{}", quote(example), numbers > 0 ? fmt::format(", beside {} number(s)", numbers) : "");
  const Index levels = std::ssize(distinct);
  if (numbers >= texts) {
    column.kind = ColumnKind::kWhole;  // Until a fraction is read.
    column.unit = std::ranges::max_element(units, {}, [](const auto& entry) { return entry.second; })->first;
    column.content = "numbers";
  } else if (2 * dates > texts) {
    column.kind = ColumnKind::kDate;
    column.content.insert(0, "dates ");
  } else {
    const bool hardly_repeats = (texts > 1 && levels >= texts) || (levels > kMostRareLevels && 2 * levels > texts);
    column.kind = booleans == texts ? ColumnKind::kBoolean
                  : hardly_repeats  ? ColumnKind::kIdentifier
                                    : ColumnKind::kCategory;
    const char* text = column.kind == ColumnKind::kIdentifier ? "text that hardly repeats, " : "text ";
    column.content.insert(0, kind_of(example) == CellKind::kCode ? "numbers with a unit, or codes, " : text);
  }
  return column;
}

bool marks_identifier(std::string_view name) {
  constexpr auto kMarks =
      std::to_array<std::string_view>({"id", "idx", "index", "key", "row", "rowid", "rownames", "rownum", "unnamed"});
  const auto is_mark = [&](const std::string& word) { return std::ranges::count(kMarks, word) > 0; };
  return name.empty() || name == "#" || std::ranges::any_of(words_of(name), is_mark);
}

bool is_summary(std::string_view label) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"all",    "average",    "averages", "avg",     "durchschnitt", "gesamt", "mean",     "means", "media",
       "mittel", "mittelwert", "moyenne",  "overall", "promedio",     "somme",  "subtotal", "sum",   "suma",
       "summe",  "sums",       "total",    "totale",  "totals",       "Ø",      "Σ"});
  const auto is_word = [&](std::string_view word) { return std::ranges::count(kWords, word) > 0; };
  return is_word(label) || std::ranges::any_of(words_of(label), is_word);
}

std::optional<char> find_decimal(const Table& table, std::span<const Index> columns, bool as_release_0_1,
                                 const Monitor& monitor) {
  Index lead = 0;  // Of the numbers that only a decimal point explains, over those that only a decimal comma does.
  bool is_certain = false;
  bool has_whole_numbers = false;
  std::optional<Cell> comma, point, thousand, suspect;
  for (const Index column : columns) {
    std::optional<Cell> grouped;
    bool has_hundreds = false;
    bool has_others = false;
    bool has_small = false;
    for (const Cell& cell : table.sample(column)) {
      const std::optional<double> by_point = parse_written(cell.text, '.');
      const std::optional<double> by_comma = parse_written(cell.text, ',');
      if (!is_finite(by_point.value_or(by_comma.value_or(kNaN)))) continue;
      if (!by_point || !by_comma) {
        lead += by_point ? 1 : -1;
        is_certain = has_others = true;
      } else if (by_point == by_comma) {
        has_whole_numbers = true;
        (std::abs(*by_point) < 100 ? has_small : std::abs(*by_point) < 1000 ? has_hundreds : has_others) = true;
      } else if ((cell.text.starts_with('$') || cell.text.starts_with("£")) &&
                 std::abs(*by_point) > std::abs(*by_comma)) {
        is_certain = true;  // Those who write $1,234 mean thousands, unless the file has decimal commas.
      } else if (std::optional<Cell>& first = cell.text.find(',') == std::string_view::npos ? grouped : comma; !first) {
        first = cell;
      }
    }
    if (!point) point = grouped;
    if (grouped && has_hundreds && !has_others) (has_small ? suspect : thousand) = grouped;
  }
  if (lead < 0 || as_release_0_1) return lead < 0 ? ',' : '.';
  // Semicolons come from the locales that group by points.
  if (!is_certain && !thousand && has_whole_numbers && table.delimiter == ';') thousand = point;
  if (const std::optional<Cell> doubt = comma && !is_certain ? comma : thousand) {
    const double by_point = *parse_written(doubt->text, '.');
    const double by_comma = *parse_written(doubt->text, ',');
    reject("{}: {} {}: {} could have a decimal {} or a thousands separator; {}", table.name,
           table.delimiter ? "line" : "row", doubt->line, quote(doubt->text),
           std::abs(by_point) < std::abs(by_comma) ? "point" : "comma",
           table.delimiter ? fmt::format("give ⟨decimal⟩ . for {}, or ⟨decimal⟩ , for {}", by_point, by_comma)
                           : "turn the column into numbers, or leave it out with ⟨drop⟩");
  }
  if (suspect && !is_certain)
    warn(monitor, "{}: line {}: {} is read with a decimal point; if that parts thousands, give ⟨decimal⟩ ,", table.name,
         suspect->line, quote(suspect->text));
  return is_certain || point ? std::optional('.') : std::nullopt;
}

Index find_column(std::string_view word, Index count, const std::vector<std::string>& names, const std::string& origin,
                  const Monitor& monitor) {
  const auto named = std::ranges::find(names, word);
  const double number = is_whole_number(word) ? *parse_number(word, '.') : 0;
  if (number >= 1 && number <= static_cast<double>(count)) {
    const auto column = static_cast<Index>(number) - 1;
    if (named != names.end() && names[column] != word) {
      warn(monitor, "{} {} is taken as a number from 1, not as the name of column {}", origin, word,
           named - names.begin() + 1);
    }
    return column;
  }
  if (named == names.end()) {
    const auto alike = [lower = lower_case(word)](const std::string& name) { return lower_case(name) == lower; };
    if (std::ranges::count_if(names, alike) == 1) return std::ranges::find_if(names, alike) - names.begin();
    reject("{} {} is no column; give a number from 1 to {}{}", origin, quote(word), count,
           names.empty() ? ", since there is no header" : ", or a name: " + list_columns(indices_below(count), names));
  }
  if (std::ranges::count(names, word) > 1) {
    reject("{} {} names more than one column; give a number from 1", origin, quote(word));
  }
  return named - names.begin();
}

std::vector<Index> find_columns(const Table& table, const std::vector<std::string>& words, std::string_view option,
                                const Monitor& monitor) {
  std::set<Index> found;
  for (const std::string& word : words) {
    found.insert(find_column(trim(word), table.layout.width, table.layout.column_names,
                             fmt::format("{}: {}", table.name, option), monitor));
  }
  return {found.begin(), found.end()};
}

}  // namespace haarflow
