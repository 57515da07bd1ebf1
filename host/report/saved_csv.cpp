#include "host/report/saved_csv.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>

#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/io/quote.hpp"
#include "host/io/text_fields.hpp"
#include "host/report/figure.hpp"

namespace haarflow::figures {
namespace {

/// Also more than any row holds.
constexpr std::size_t kChunkBytes = 1 << 20;

}  // namespace

SavedCsv::SavedCsv(const SavedRun& run, std::string name) : run_(run), name_(std::move(name)) {
  file_.open(run.plain_file(name_), std::ios::binary);
  if (!file_) run.refuse(name_, "cannot be read");
  if (!next()) run.refuse(name_, "is empty");
  header_.assign(cells_.begin(), cells_.end());
}

std::size_t SavedCsv::column(std::string_view name) const {
  const auto place = std::find(header_.begin(), header_.end(), name);
  if (place == header_.end()) run_.refuse(name_, fmt::format("has no column {}", name));
  return place - header_.begin();
}

/// False if the buffer ends before the row does.
bool SavedCsv::split_row() {
  cells_.clear();
  bool quoted = false;
  const char* const end = buffer_.data() + buffer_.size();
  const char* cell = buffer_.data() + start_;
  for (const char* at = cell; at != end; ++at) {
    if (*at > ',') continue;
    if (*at == '"') quoted = !quoted;
    if (quoted || (*at != ',' && *at != '\n')) continue;
    cells_.emplace_back(cell, at);
    cell = at + 1;
    if (*at == ',') continue;
    if (cells_.back().ends_with('\r')) cells_.back().remove_suffix(1);
    start_ = cell - buffer_.data();
    return true;
  }
  return false;
}

bool SavedCsv::next() {
  ++row_;
  while (!split_row()) {
    buffer_.erase(0, start_);
    start_ = 0;
    const std::size_t kept = buffer_.size();
    if (kept >= kChunkBytes) refuse("has no end");
    buffer_.resize(kept + kChunkBytes);
    buffer_.resize(kept + file_.read(buffer_.data() + kept, kChunkBytes).gcount());
    if (file_.bad()) refuse("cannot be read");
    if (buffer_.empty()) return false;
    if (buffer_.size() == kept) refuse("is cut short");
    if (row_ > 1) report(run_.monitor(), {"rows", row_, 0});
  }
  if (row_ > 1 && cells_.size() != header_.size()) {
    refuse(fmt::format("has {} cells, but the header has {}", cells_.size(), header_.size()));
  }
  return true;
}

std::string SavedCsv::words(std::size_t column) const {
  const std::string_view cell = cells_[column];
  const bool quoted = cell.size() >= 2 && cell.starts_with('"');
  std::string text = unescaped({quoted ? cell.substr(1, cell.size() - 2) : cell, quoted});
  if (text.starts_with('\'') && text.find_first_of("=+-@\t\r") == 1) text.erase(0, 1);
  return text;
}

double SavedCsv::number(std::size_t column) const {
  const std::string_view cell = cells_[column];
  double value = kNone;
  if (cell.empty()) return value;
  const auto [end, error] = fast_float::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error != std::errc() || end != cell.data() + cell.size()) {
    refuse(fmt::format("has {} for {}, not a number", quote(cell), header_[column]));
  }
  return value;
}

void SavedCsv::refuse(std::string_view fault) const { run_.refuse(name_, fmt::format("row {} {}", row_, fault)); }

LayerColumns::LayerColumns(const SavedRun& run, const std::string& name, const std::vector<std::string>& columns) {
  SavedCsv csv(run, name);
  const std::size_t layer = csv.column("layer");
  std::vector<std::pair<std::size_t, std::vector<double>*>> wanted;
  wanted.reserve(columns.size());
  for (const std::string& column : columns) wanted.emplace_back(csv.column(column), &columns_[column]);
  for (Index row = 0; csv.next(); ++row) {
    if (row > kMaxLayers) csv.refuse("is past the limit of layers");
    if (csv.number(layer) != static_cast<double>(row)) csv.refuse(fmt::format("is not that of layer {}", row));
    for (const auto& [column, values] : wanted) values->push_back(csv.number(column));
  }
  if (rows() == 0) run.refuse(name, "has no rows");
}

}  // namespace haarflow::figures
