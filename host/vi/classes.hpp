#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// The values that a response takes, in the order in which they are met. Texts that are one number, as 1 and 1.0 are,
/// are one class. Memory does not grow with the rows.
class Classes {
 public:
  /// Counts one row, and returns its class. Past those that a message would list, all classes share one number.
  Index add(std::string_view label);

  /// The class that `wanted` names, or if it is empty, the one that the labels themselves call positive. Throws
  /// InvalidArgument unless there are just two and that settles it; `subject` starts the message.
  Index positive(std::string_view wanted, std::string_view subject) const;

  const std::string& label(Index index) const { return classes_[index].label; }
  /// Such as "'g' (225 rows)".
  std::string describe(Index index) const;

 private:
  struct Class {
    std::string label;
    std::optional<double> value;
    Index rows = 0;
  };

  std::optional<Index> find(std::string_view wanted) const;
  std::string list() const;

  std::vector<Class> classes_;
  Index unlisted_rows_ = 0;
};

}  // namespace haarflow
