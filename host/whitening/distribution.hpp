#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// The quartiles of a stream of finite numbers that are not negative. Neither the order of the numbers nor how they
/// are split and merged changes the answer.
class Distribution {
 public:
  enum class Kind {
    kExact,        ///< Keeps every number.
    kLinear,       ///< A histogram for numbers up to 2, with bins 2^-14 wide: within 3.1e-5.
    kLogarithmic,  ///< A histogram with 1024 bins for each power of two: within 0.049%.
  };

  explicit Distribution(Kind kind) : kind_(kind) {}

  void add(std::span<const double> values);
  void add(double value) { add({&value, 1}); }

  /// `other` is of the same kind.
  void merge(const Distribution& other);

  /// The first, second and third quartile by NumPy's default rule; NaN without numbers.
  std::array<double, 3> quartiles();

 private:
  static constexpr std::uint64_t kPageSize = 1024;
  static constexpr int kDroppedBits = 42;  ///< Of a double's 52 mantissa bits; the rest order it as an integer.
  static constexpr double kBinsPerUnit = 1 << 14;
  using Page = std::array<std::int64_t, kPageSize>;

  /// Pages are made on demand, so memory follows the range of the numbers.
  Page& page(std::uint64_t index) { return index < pages_.size() && pages_[index] ? *pages_[index] : new_page(index); }
  Page& new_page(std::uint64_t index);

  /// The number at a place in the sorted order, or the middle of its bin. Ranks must be asked for in rising order,
  /// with `settled` the count of places that earlier calls have put in order.
  double at_rank(Index rank, Index& settled);

  Kind kind_;
  Index count_ = 0;
  std::vector<double> values_;
  std::vector<std::unique_ptr<Page>> pages_;
  double low_ = std::numeric_limits<double>::infinity();
  double high_ = 0;
};

}  // namespace haarflow
