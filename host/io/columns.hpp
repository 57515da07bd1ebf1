// Naming and choosing the columns of a table. A column counts from 0 here, and from 1 for users.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/io/array_reader.hpp"

namespace haarflow {

/// Such as "column 3 ('mass')". `names` may be empty.
std::string describe_column(Index column, const std::vector<std::string>& names);

/// Describes every column that has a name, and the others in runs, such as "columns 1 to 12". Long lists are cut.
std::string list_columns(std::span<const Index> columns, const std::vector<std::string>& names);

struct ChosenColumns {
  std::vector<Index> columns;  ///< In the file's order, without the response; at least one.
  std::optional<Index> response;
};

/// Those of `count` columns that --columns and --drop leave, and --response. `file` is its name, for messages.
ChosenColumns choose_columns(Index count, const std::vector<std::string>& names, const ReadOptions& options,
                             const std::string& file, const Monitor& monitor);

}  // namespace haarflow
