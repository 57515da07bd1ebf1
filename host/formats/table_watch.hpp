// What only all the rows of a table can show, in memory that does not grow with them.
#pragma once

#include "host/core/common.hpp"

namespace haarflow {

/// Fewer rows may count upwards, or add up, by chance.
inline constexpr Index kFewestRows = 5;

/// Whether a column holds consecutive whole numbers, in any order: then it has the hash of their range.
class Run {
 public:
  void see(double value) {
    is_whole_ = is_whole_ && std::abs(value) < 0x1p53 && value == std::trunc(value);
    if (!is_whole_) return;
    lowest_ = std::min(lowest_, static_cast<Index>(value));
    hash_ += mixed(static_cast<Index>(value));
    ++count_;
  }

  std::optional<Index> start() const {
    std::uint64_t hash = 0;
    for (Index k = 0; is_whole_ && k < count_; ++k) hash += mixed(lowest_ + k);
    return is_whole_ && count_ >= kFewestRows && hash == hash_ ? std::optional(lowest_) : std::nullopt;
  }

 private:
  static std::uint64_t mixed(Index value) { return std::hash<double>()(static_cast<double>(value) + 0.5); }

  bool is_whole_ = true;
  Index count_ = 0;
  Index lowest_ = std::numeric_limits<Index>::max();
  std::uint64_t hash_ = 0;
};

/// The values of each column that lie far from all its others.
class FarValues {
 public:
  struct Value {
    double distance = 0;  ///< From the median of the first rows.
    double value = 0;
    Index line = 0;  ///< The first that has it.
    Index rows = 1;
  };

  explicit FarValues(Index dim = 0) : dim_(dim), farthest_(dim) {}

  void see(std::span<const double> row, Index line) {
    ++rows_;
    if (centers_.empty()) {
      first_.insert(first_.end(), row.begin(), row.end());
      first_lines_.push_back(line);
      if (first_lines_.size() == kFirstRows || std::ssize(first_) > kFirstValues) settle();
      return;
    }
    Index outer = 0;
    for (Index j = 0; j < dim_; ++j) outer += std::abs(row[j] - centers_[j]) > floors_[j] ? 1 : 0;
    for (Index j = 0; outer > 0 && j < dim_; ++j) {
      if (std::abs(row[j] - centers_[j]) > floors_[j]) add(j, row[j], line);
    }
  }

  /// After the last row; the farthest first.
  //
  // In a tail like Pareto's, the logarithms of the distances fall by steps whose size Hill's estimator gives: the mean
  // of log(d_i / d_m) over the m farthest. The first step is kSteps times that by chance in 1 of 400 such columns, and
  // far less often in a lighter tail. That the farthest value is in the first row is a rare chance itself, unless the
  // column is sorted; so less is asked of it.
  std::span<const Value> far(Index column) {
    if (centers_.empty() && !first_.empty()) settle();
    const std::vector<Value>& values = farthest_[column];
    const Index tail = std::clamp(rows_ / 4, kMostFar, kTail);
    for (Index count = std::min(kMostFar, std::ssize(values) - 1); count > 0; --count) {
      std::vector<double> logs;
      for (const Value& other : std::span(values).subspan(count)) {
        if (other.distance > 0)
          logs.resize(std::min(std::ssize(logs) + other.rows, tail + 1), std::log(other.distance));
      }
      if (std::ssize(logs) < std::max<Index>(2 * count, 3)) continue;
      const auto rows = static_cast<double>(logs.size());
      const double step = (std::accumulate(logs.begin(), logs.end(), 0.0) - rows * logs.back()) / (rows - 1);
      const bool alone_is_first =
          count == 1 && !is_sorted_ && values[0].line == first_lines_[0] && values[0].rows == 1 &&
          std::ranges::count(std::span(values).subspan(1).first(std::min<std::size_t>(values.size() - 1, 3)),
                             first_lines_[1], &Value::line) == 0;
      const double ratio = alone_is_first ? std::clamp(std::exp(kFirstSteps * step), kLeastRatio / 2, kMostRatio)
                                          : std::clamp(std::exp(kSteps * step), kLeastRatio, kMostRatio);
      if (values[count - 1].distance > ratio * values[count].distance) return std::span(values).first(count);
    }
    return {};
  }

  /// After far(): whether some column falls through all the first rows.
  bool is_sorted() const { return is_sorted_; }

 private:
  static constexpr std::size_t kFirstRows = 1000;
  static constexpr Index kFirstValues = 1 << 20;
  static constexpr Index kMostFar = 4;  ///< Distinct values.
  static constexpr Index kTail = 10;
  static constexpr double kSteps = 8, kFirstSteps = 3, kLeastRatio = 8, kMostRatio = 1000;

  /// Only the outer tenth of the first rows, or of few rows the outer part, can be far.
  void settle() {
    const Index rows = std::ssize(first_lines_);
    const Index outer = std::max(rows / 10, std::min(2 * rows / 3, kMostFar + kTail));
    std::vector<double> column(rows);
    for (Index j = 0; j < dim_; ++j) {
      for (Index i = 0; i < rows; ++i) column[i] = first_[i * dim_ + j];
      is_sorted_ = is_sorted_ ||
                   (rows > kFewestRows && std::ranges::is_sorted(column, std::greater()) && column[1] > column.back());
      std::ranges::nth_element(column, column.begin() + rows / 2);
      centers_.push_back(column[rows / 2]);
      for (double& x : column) x = std::abs(x - centers_[j]);
      const Index ties = std::ranges::count(column, std::ranges::max(column));  // A mark for a gap can be frequent.
      const Index place = std::min(outer + (3 * ties < rows ? ties - 1 : 0), rows - 1);
      std::ranges::nth_element(column, column.begin() + place, std::greater());
      floors_.push_back(column[place]);
      for (Index i = 0; i < rows; ++i) {
        if (std::abs(first_[i * dim_ + j] - centers_[j]) >= floors_[j]) add(j, first_[i * dim_ + j], first_lines_[i]);
      }
    }
    first_ = {};
  }

  void add(Index column, double value, Index line) {
    std::vector<Value>& values = farthest_[column];
    const double distance = std::abs(value - centers_[column]);
    const auto at = std::ranges::find_if(values, [&](const Value& other) { return other.distance <= distance; });
    if (at != values.end() && at->distance == distance) {
      ++at->rows;
      return;
    }
    if (std::ssize(values) <= kMostFar + kTail) {
      values.insert(at, {distance, value, line});
    } else if (at != values.end()) {
      std::shift_right(at, values.end(), 1);
      *at = {distance, value, line};
      floors_[column] = values.back().distance;
    }
  }

  Index dim_;
  Index rows_ = 0;
  bool is_sorted_ = false;
  std::vector<double> first_;
  std::vector<Index> first_lines_;
  std::vector<double> centers_, floors_;
  std::vector<std::vector<Value>> farthest_;
};

}  // namespace haarflow
