#include "host/formats/reader.hpp"
#include "host/formats/text_cells.hpp"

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
    if (stored.is_complex)
      reject("{}: holds complex numbers, but samples must be real; use ⟨covariance⟩ instead", name());
    // Only a header has promised the width so far, so it is checked before any list of columns is made.
    if (options.columns.empty() && width_ - std::ssize(options.drop) > kMaxDim) {
      check_dim(width_ - std::ssize(options.drop), fmt::format("{}, with one sample a row", name()));
    }
    check_fits_in_memory(static_cast<double>(width_) * sizeof(double), fmt::format("{}: one row", name()),
                         "save fewer columns");
    ChosenColumns chosen = choose_columns(width_, stored.column_names, options, name(), monitor);
    layout_.column_names = stored.column_names;
    std::erase_if(chosen.columns, [&](Index column) { return leaves_out(column); });
    if (chosen.columns.empty()) reject("{}: has no column of numbers", name());
    layout_.columns = std::move(chosen.columns);
    layout_.width = width_;
    if (options.narrow) layout_.columns = options.narrow(layout_);
    if (chosen.response) layout_.columns.push_back(*chosen.response);
    if (chosen.response && stored.labels.contains(*chosen.response)) labels_ = &stored.labels.at(*chosen.response);
    may_have_index_ = is_table() && options.columns.empty();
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
    if (may_have_index_ && rows_seen_ >= kMinRows) {
      warn(monitor_, "{}: {} counts the rows, and is taken as data; if it is an index, give ⟨drop⟩ {}", name(),
           describe(layout_.columns[0]), layout_.columns[0] + 1);
    }
    if (rows() >= kMinRows && totals_.end_the_rows()) {
      warn(monitor_, "{}: the last row is the sum of the others, and is taken as data; if it is a total, remove it",
           name());
    }
    missing_.warn_of_them(*this, "row", rows(), monitor_);
    return source;
  }

 private:
  bool is_table() const { return !layout_.column_names.empty(); }
  std::string describe(Index column) const { return describe_column(column, layout_.column_names); }

  bool leaves_out(Index column) const {
    const auto labels = array_->layout().labels.find(column);
    if (labels == array_->layout().labels.end()) return false;
    warn(monitor_, "{}: left out {}, which holds {}", name(), describe(column),
         labels->second.empty() ? "no value" : "text");
    return true;
  }

  /// The text of a response that has labels. "none" and "-" may be classes.
  std::optional<std::string> label_of(double value) const {
    if (!(value >= 0 && value < static_cast<double>(labels_->size()))) return std::nullopt;
    const std::string& label = (*labels_)[static_cast<Index>(value)];
    return is_missing(label) && label != "-" && lower_case(label) != "none" ? std::nullopt : std::optional(label);
  }

  double response_of(double value) const {
    if (labels_ == nullptr) return classify_ ? classify_(fmt::to_string(value)) : value;
    const std::string label = label_of(value).value_or("");
    if (classify_) return classify_(label);
    if (const auto number = parse_number(label, '.'); number && is_finite(*number)) return *number;
    reject(
        "{}: the response, {}, holds text, but ⟨model⟩ linear needs numbers: {}; give ⟨model⟩ logistic for two classes",
        name(), describe(layout_.columns.back()), quote(label));
  }

  std::span<const double> next_row() override {
    while (true) {
      if (unread_.empty()) unread_ = std::span(block_).first(array_->read(block_));
      if (unread_.empty()) return {};
      const std::span<const double> stored = unread_.first(width_);
      unread_ = unread_.subspan(width_);
      ++rows_seen_;
      const double first = stored[layout_.columns[0]];
      if (rows_seen_ == 1) index_start_ = first == 0 ? 0 : 1;
      may_have_index_ = may_have_index_ && first == static_cast<double>(index_start_ + rows_seen_ - 1);
      if (!gather(stored)) continue;
      if (is_table()) totals_.see(row_);
      row_.back() = response_of(row_.back());
      return row_;
    }
  }

  std::string place(Index column) const {
    return fmt::format("row {}, {} (counted from 1)", rows_seen_, describe(column));
  }

  /// Fills row_, and returns whether it is complete.
  bool gather(std::span<const double> stored) {
    bool complete = true;
    for (std::size_t i = 0; i < row_.size(); ++i) {
      const Index column = layout_.columns[i];
      row_[i] = stored[column];
      if (labels_ != nullptr && i + 1 == row_.size() && !label_of(row_[i])) row_[i] = kNaN;
      if (is_finite(row_[i])) continue;
      if (!std::isnan(row_[i])) {
        reject("{}: {} is {}; correct it{}", name(), place(column), row_[i],
               on_gap_ ? "" : ", or make it NaN to leave its row out");
      }
      if (on_gap_) on_gap_({.row = rows_seen_ - 1, .is_nan = !is_table(), .place = place(column)});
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
  const std::vector<std::string>* labels_ = nullptr;  ///< Of the response.
  bool may_have_index_ = false;                       ///< The first column counts from `index_start_`.
  Index index_start_ = 0;
  Totals totals_;
};

}  // namespace

std::unique_ptr<ArrayReader> make_sample_reader(std::unique_ptr<ArrayReader> array, const ReadOptions& options,
                                                const Monitor& monitor) {
  return std::make_unique<SampleReader>(std::move(array), options, monitor);
}

}  // namespace haarflow
