#include "host/formats/table.hpp"

namespace haarflow {
namespace {

class ArrayTable final : public Table {
 public:
  ArrayTable(std::unique_ptr<ArrayReader> array, const ArrayView* view) : array_(std::move(array)) {
    const ArrayLayout& stored = array_->layout();
    name = array_->name();
    if (stored.is_complex)
      reject("{}: holds complex numbers, but samples must be real; use ⟨covariance⟩ instead", name);
    layout = {.is_unsigned_bytes = stored.is_unsigned_bytes,
              .has_image_axes = stored.shape.size() >= 3,
              .width = stored.row_size()};
    if (view == nullptr) return;
    layout.column_names = view->names;
    declared = view->categories;
    for (const auto& [column, texts] : view->labels) labels[column] = texts;
  }

  std::vector<Cell> sample(Index column) const override {
    if (block_.empty()) load();
    std::vector<Cell> cells;
    for (Index at = column; at < std::ssize(unread_); at += layout.width) {
      if (labels.contains(column)) {
        cells.push_back({label(column, unread_[at]), at / layout.width + 1});
      } else if (!std::isnan(unread_[at])) {
        return {{"0", 1}};  // It holds numbers, and that is all there is to tell.
      }
    }
    return cells;
  }

  bool next() override {
    if (unread_.empty()) load();
    line = ++place + 1;
    if (unread_.empty()) return false;
    row_ = unread_.first(layout.width);
    unread_ = unread_.subspan(layout.width);
    is_last = line == array_->layout().shape[0];
    return true;
  }

  void numbers(std::span<const Index> columns, std::span<double> values) override {
    for (std::size_t i = 0; i < columns.size(); ++i) values[i] = row_[columns[i]];
    for (std::size_t i = 0; !labels.empty() && i < columns.size(); ++i) {
      if (labels.contains(columns[i])) values[i] = kNaN;
    }
  }

  std::string_view cell(Index column) override {
    if (labels.contains(column)) return label(column, row_[column]);
    return number_ = std::isnan(row_[column]) ? "" : fmt::to_string(row_[column]);
  }

  double rounding() const override { return array_->rounding(); }
  SourceFile finish() override { return array_->finish(); }

 private:
  void load() const {
    // A table with names is judged by as many rows as a text; other arrays only need a block that stays in the cache.
    const Index values = layout.column_names.empty() ? 1 << 13 : 1 << 19;
    block_.resize(std::clamp<Index>(values / layout.width, 1, kSampleRows) * layout.width);
    unread_ = std::span(block_).first(array_->read(block_));
  }

  std::string_view label(Index column, double value) const {
    const std::span<const std::string> texts = labels.at(column);
    return value >= 0 && value < static_cast<double>(texts.size()) ? trim(texts[static_cast<Index>(value)]) : "";
  }

  std::unique_ptr<ArrayReader> array_;
  mutable std::vector<double> block_;
  mutable std::span<const double> unread_;  ///< Of block_.
  std::span<const double> row_;
  std::string number_;
};

}  // namespace

std::unique_ptr<Table> make_array_table(std::unique_ptr<ArrayReader> array, const ArrayView* view) {
  return std::make_unique<ArrayTable>(std::move(array), view);
}

}  // namespace haarflow
