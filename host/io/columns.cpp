#include "host/io/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "haarflow/error.hpp"
#include "host/core/monitor.hpp"
#include "host/io/quote.hpp"
#include "host/io/text_cells.hpp"
#include "host/io/text_fields.hpp"

namespace haarflow {
namespace {

constexpr std::size_t kLongestList = 40;

std::vector<Index> first_columns(Index count) {
  std::vector<Index> columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

/// `origin` starts each message.
Index find_column(std::string_view word, Index count, const std::vector<std::string>& names, const std::string& origin,
                  const Monitor& monitor) {
  const auto named = std::ranges::find(names, word);
  const double number = is_whole_number(word) ? *parse_number(word, '.') : 0;
  if (number >= 1 && number <= static_cast<double>(count)) {
    const auto column = static_cast<Index>(number) - 1;
    if (named != names.end() && names[column] != word) {
      warn(monitor, fmt::format("{} {} is taken as a number from 1, not as the name of column {}", origin, word,
                                named - names.begin() + 1));
    }
    return column;
  }
  if (named == names.end()) {
    const auto alike = [lower = lower_case(word)](const std::string& name) { return lower_case(name) == lower; };
    if (std::ranges::count_if(names, alike) == 1) return std::ranges::find_if(names, alike) - names.begin();
    throw InvalidArgument(fmt::format(
        "{} {} is no column; give a number from 1 to {}{}", origin, quote(word), count,
        names.empty() ? ", since there is no header" : ", or a name: " + list_columns(first_columns(count), names)));
  }
  if (std::ranges::count(names, word) > 1) {
    throw InvalidArgument(fmt::format("{} {} names more than one column; give a number from 1", origin, quote(word)));
  }
  return named - names.begin();
}

}  // namespace

std::string describe_column(Index column, const std::vector<std::string>& names) {
  if (names.empty() || names[column].empty()) return fmt::format("column {}", column + 1);
  return fmt::format("column {} ({})", column + 1, quote(names[column]));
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

ChosenColumns choose_columns(Index count, const std::vector<std::string>& names, const ReadOptions& options,
                             const std::string& file, const Monitor& monitor) {
  const auto find_all = [&](const std::vector<std::string>& words, const char* option) {
    std::vector<Index> found;
    found.reserve(words.size());
    for (const std::string& word : words) {
      found.push_back(find_column(trim(word), count, names, fmt::format("{}: {}", file, option), monitor));
    }
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  };
  std::vector<Index> chosen = options.columns.empty() ? first_columns(count) : find_all(options.columns, "--columns");
  const std::vector<Index> dropped = find_all(options.drop, "--drop");
  std::erase_if(chosen, [&](Index column) { return std::ranges::binary_search(dropped, column); });
  if (chosen.empty()) throw InvalidArgument(fmt::format("{}: --drop leaves no column; drop fewer", file));
  if (options.response.empty()) return {std::move(chosen), std::nullopt};
  const Index response = find_all({options.response}, "--response")[0];
  std::erase(chosen, response);
  if (chosen.empty()) {
    throw InvalidArgument(fmt::format("{}: no column is left as a feature beside the response, {}; check {}", file,
                                      describe_column(response, names),
                                      count == 1 ? "the file, and --delimiter" : "--columns and --drop"));
  }
  return {std::move(chosen), response};
}

}  // namespace haarflow
