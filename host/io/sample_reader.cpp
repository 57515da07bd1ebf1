#include "host/io/sample_reader.hpp"

#include <fmt/format.h>

#include <cmath>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"
#include "host/io/missing_rows.hpp"
#include "host/io/row_reader.hpp"

namespace haarflow {
namespace {

constexpr Index kBlockValues = 1 << 13;

class SampleReader final : public RowReader {
 public:
  SampleReader(std::unique_ptr<ArrayReader> array, const ReadOptions& options, const Monitor& monitor)
      : array_(std::move(array)),
        monitor_(monitor),
        on_gap_(options.on_gap),
        classify_(options.classify),
        width_(array_->layout().row_size()) {
    const ArrayLayout& stored = array_->layout();
    if (stored.is_complex) refuse("holds complex numbers, but samples must be real; use --covariance instead");
    // Only a header has promised the width so far, so it is checked before any list of columns is made.
    if (options.columns.empty() && width_ - std::ssize(options.drop) > kMaxDim) {
      check_dim(width_ - std::ssize(options.drop), fmt::format("{}, with one sample a row", name()));
    }
    check_fits_in_memory(static_cast<double>(width_) * sizeof(double), fmt::format("{}: one row", name()),
                         "save fewer columns");
    ChosenColumns chosen = choose_columns(width_, {}, options, name(), monitor);
    layout_.columns = std::move(chosen.columns);
    layout_.width = width_;
    if (options.narrow) layout_.columns = options.narrow(layout_);
    if (chosen.response) layout_.columns.push_back(*chosen.response);
    layout_.shape = {kUnknownRows, std::ssize(layout_.columns)};
    layout_.is_unsigned_bytes = stored.is_unsigned_bytes;
    layout_.has_image_axes = stored.shape.size() >= 3;
    block_.resize(std::max<Index>(kBlockValues / width_, 1) * width_);
    row_.resize(layout_.columns.size());
  }

  const std::string& name() const override { return array_->name(); }
  const ArrayLayout& layout() const override { return layout_; }
  double rounding() const override { return array_->rounding(); }

  SourceFile finish() override {
    SourceFile source = array_->finish();
    missing_.warn_of_them(*this, "row", rows(), monitor_);
    return source;
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    throw InvalidArgument(fmt::format("{}: {}", name(), cause));
  }

  std::span<const double> next_row() override {
    while (true) {
      if (unread_.empty()) unread_ = std::span(block_).first(array_->read(block_));
      if (unread_.empty()) return {};
      const std::span<const double> stored = unread_.first(width_);
      unread_ = unread_.subspan(width_);
      ++rows_seen_;
      if (!gather(stored)) continue;
      if (classify_) row_.back() = classify_(fmt::to_string(row_.back()));
      return row_;
    }
  }

  std::string place(Index column) const {
    return fmt::format("row {}, column {} (counted from 1)", rows_seen_, column + 1);
  }

  /// Fills row_, and returns whether it is complete.
  bool gather(std::span<const double> stored) {
    bool complete = true;
    for (std::size_t i = 0; i < row_.size(); ++i) {
      const Index column = layout_.columns[i];
      row_[i] = stored[column];
      if (is_finite(row_[i])) continue;
      if (!std::isnan(row_[i])) {
        refuse(fmt::format("{} is {}; correct it{}", place(column), row_[i],
                           on_gap_ ? "" : ", or make it NaN to leave its row out"));
      }
      if (on_gap_) on_gap_({.row = rows_seen_ - 1, .is_nan = true, .place = place(column)});
      missing_.add(rows_seen_, column);
      complete = false;
    }
    return complete;
  }

  std::unique_ptr<ArrayReader> array_;
  const Monitor& monitor_;
  std::function<void(const Gap&)> on_gap_;
  std::function<double(std::string_view)> classify_;
  Index width_;  ///< Of a row in the file.
  ArrayLayout layout_;
  std::vector<double> block_;
  std::span<const double> unread_;  ///< Of block_.
  std::vector<double> row_;
  Index rows_seen_ = 0;
  MissingRows missing_;
};

}  // namespace

std::unique_ptr<ArrayReader> make_sample_reader(std::unique_ptr<ArrayReader> array, const ReadOptions& options,
                                                const Monitor& monitor) {
  return std::make_unique<SampleReader>(std::move(array), options, monitor);
}

}  // namespace haarflow
