#pragma once

#include "host/core/common.hpp"
#include "kernels/api/reducer.hpp"

namespace haarflow {

struct TallySnapshot;

inline constexpr Index kPageBins = 1024;

/// The quantiles and the histogram of a stream of finite numbers that are not negative. Neither the order of the
/// numbers nor how they are split and merged changes the answer.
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

  /// Into a histogram.
  void add(const DrainedLayer::Series& series);

  /// `other` is of the same kind, or exact.
  void merge(const Distribution& other);

  Index count() const { return count_; }
  Index pages() const {
    return std::ranges::count_if(pages_, [](const auto& page) { return page != nullptr; });
  }
  Index unsaved() const { return std::ssize(values_) - saved_; }

  /// Appends it to the snapshot; of exact numbers, only those that no earlier call has taken. Not after quantiles().
  void save(Index series, TallySnapshot& snapshot);
  /// These put it together again, and return false for what save() cannot have written.
  bool load_extremes(double low, double high);
  bool load_page(Index index, std::span<const Index> counts);
  bool load_values(std::span<const double> values);

  /// At rising shares from 0 to 1, by NumPy's default rule, of the numbers and so many `zeros`; NaN of none.
  std::vector<double> quantiles(std::span<const double> shares, Index zeros = 0);
  std::array<double, 3> quartiles(Index zeros = 0);

  struct Bin {
    double low;
    double high;
    Index count;
  };
  /// Those that are not empty among at most 64 that span the numbers. Each joins as many bins of the kind `scale`,
  /// which is this one's unless it is exact. So the answer is the same either way.
  std::vector<Bin> histogram(Kind scale) const;

 private:
  static constexpr std::uint64_t kPageSize = kPageBins;
  using Page = std::array<std::int64_t, kPageSize>;

  /// Where a bin of a histogram begins.
  double edge(std::uint64_t bin) const {
    return kind_ == Kind::kLinear ? static_cast<double>(bin) / kBinsPerUnit
                                  : std::bit_cast<double>(bin << kDroppedBits);
  }

  /// Pages are made on demand, so memory follows the range of the numbers.
  Page& page(std::uint64_t index) { return index < pages_.size() && pages_[index] ? *pages_[index] : new_page(index); }
  Page& new_page(std::uint64_t index);

  /// The number at a place in the sorted order, or the middle of its bin. Ranks must be asked for in rising order,
  /// with `settled` the count of places that earlier calls have put in order.
  double at_rank(Index rank, Index& settled);

  Kind kind_;
  Index count_ = 0;
  std::vector<double> values_;
  Index saved_ = 0;  ///< Of `values_`.
  std::vector<std::unique_ptr<Page>> pages_;
  double low_ = std::numeric_limits<double>::infinity();
  double high_ = 0;
};

}  // namespace haarflow
