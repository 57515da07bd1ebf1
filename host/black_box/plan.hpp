#pragma once

#include <optional>
#include <vector>

#include "haarflow/black_box.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow::black_box {

enum class Method { kNaive, kProjected, kProximal };

/// m, and C, which is lower triangular and has no negative entry on its diagonal.
struct Iterate {
  std::vector<double> mean;
  std::vector<double> factor;

  Index dim() const { return std::ssize(mean); }
  double log_det() const;
  /// Negates the columns of C that have a negative diagonal. The base is spherical, so q stays as it is.
  void make_diagonal_positive();
};

/// The checked options, with every default settled.
struct Plan {
  Index dim = 0;
  double smoothness = 0;
  Method method = Method::kProximal;
  Index iterations = 0;
  Index pairs = 0;  ///< Half the samples: each draw u also serves as -u.
  double step = 0;
  std::optional<double> degrees_of_freedom;
  double tolerance = 0;
  std::uint64_t seed = 0;
  Iterate start;
};

/// Throws InvalidArgument, naming the option.
Plan make_plan(Index dim, double smoothness, const BlackBoxOptions& options);

}  // namespace haarflow::black_box
