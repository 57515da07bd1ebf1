// The first lines of a text, which decide how all of it is read.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "host/core/monitor.hpp"
#include "host/io/array_reader.hpp"
#include "host/io/text_cells.hpp"
#include "host/io/text_fields.hpp"
#include "host/io/text_lines.hpp"

namespace haarflow {

/// A line, split. It is valid until the line is taken.
struct SampleRow {
  const Line* line = nullptr;
  std::vector<Field> fields = {};
  std::vector<CellKind> kinds = {};

  Index size() const { return std::ssize(fields); }
  Index count(CellKind kind) const { return std::ranges::count(kinds, kind); }
  bool has_numbers() const { return count(CellKind::kNumber) + count(CellKind::kFormatted) > 0; }
};

/// Broken quotes are let through, since a title may have them.
inline SampleRow split_row(const Line& line, char delimiter) {
  SampleRow row = {.line = &line};
  split_fields(line.text, delimiter, row.fields);
  row.kinds.reserve(row.fields.size());
  for (const Field& field : row.fields) row.kinds.push_back(kind_of(field.text));
  return row;
}

/// What every judgement of a text needs: the user's choices, and a way to object.
struct TextContext {
  ByteStream& stream;
  const ReadOptions& options;

  [[noreturn]] void refuse(std::string_view cause) const { stream.file().refuse(cause); }
  void note(std::string_view doubt) const {
    warn(stream.monitor(), fmt::format("{}: {}", stream.file().name(), doubt));
  }
};

}  // namespace haarflow
