// The couplings of one element in double precision, each from its textbook formula. They share with the product only
// the order of the entries of r and of umnn's parameters.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/common/scalar.hpp"

namespace haarflow::reference {

struct Coupling {
  std::string name = "affine";
  Index bins = 0;
  Index components = 0;
  Index degree = 0;
  double bound = 0;
};

Index outputs_of(const Coupling& coupling);
/// The length of each run of the parameters that a block's elements share.
std::vector<Index> shared_groups(const Coupling& coupling);

struct Point {
  double value;
  double log_slope;
};

Point couple(const Coupling& coupling, double x, std::span<const double> r, const double* shared);

/// The x at which one formula gives way to another, -B and B among them; or none.
std::vector<double> knots_of(const Coupling& coupling, std::span<const double> r);
/// From x to the nearest of those.
double distance_to_knots(const Coupling& coupling, double x, std::span<const double> r);

}  // namespace haarflow::reference
