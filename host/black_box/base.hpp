#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "kernels/common/random.hpp"

namespace haarflow::black_box {

/// The law of u: standard normal, or u = r n with n standard normal and r² = (nu - 2) / chi²(nu). Both are spherical,
/// with covariance I.
class Base {
 public:
  Base(Index dim, std::optional<double> degrees_of_freedom, std::uint64_t seed);

  /// Writes the draw with this name, and returns its importance weight, which is 1 for the Gaussian.
  ///
  /// A smooth log p may grow like r², which has no variance for nu <= 4 and few moments beyond. So half of Student-t's
  /// radii come from chi²(nu - 2), whose density is r² times that of chi²(nu). The weight 2 / (1 + r²) undoes that, and
  /// bounds both itself and its product with r².
  double draw(StreamId id, std::span<double> u) const;

  /// log q(u), from |u|².
  double log_density(double squares) const;
  /// The gradient of log q(u) is -pull(|u|²) u.
  double pull(double squares) const;

 private:
  double dim_;
  std::optional<double> nu_;
  std::uint64_t seed_;
  double log_peak_;
};

}  // namespace haarflow::black_box
