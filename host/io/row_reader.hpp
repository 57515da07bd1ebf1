#pragma once

#include <algorithm>

#include "host/io/array_reader.hpp"

namespace haarflow {

/// A reader that makes its values one row at a time.
class RowReader : public ArrayReader {
 public:
  Index read(std::span<double> values) override {
    Index filled = 0;
    while (filled < std::ssize(values)) {
      if (rest_.empty() && !advance()) break;
      const Index count = std::min(std::ssize(values) - filled, std::ssize(rest_));
      std::copy_n(rest_.begin(), count, &values[filled]);
      rest_ = rest_.subspan(count);
      filled += count;
    }
    return filled;
  }

 protected:
  /// The next row, valid until the next call; empty at the end.
  virtual std::span<const double> next_row() = 0;

  /// Fetches the next row; false at the end.
  bool advance() {
    rest_ = next_row();
    if (!rest_.empty()) ++rows_;
    return !rest_.empty();
  }
  Index rows() const { return rows_; }

 private:
  std::span<const double> rest_;
  Index rows_ = 0;
};

}  // namespace haarflow
