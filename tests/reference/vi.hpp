// Variational inference for regression, one row and one entry at a time, in extended precision.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace haarflow::reference::vi {

using Real = long double;
using Vector = std::vector<Real>;
using Square = std::vector<Vector>;

struct Expectations {
  Real softplus, sigmoid, slope;
};

/// For t ~ N(a, s²), on a fine grid: in t if s <= 1, and else in a logistic variable, under the normal's functions.
Expectations expectations(Real a, Real s);

struct Model {
  bool logistic;
  std::vector<double> design;  ///< (rows, dim).
  std::vector<double> response;
};

struct Point {
  Vector mean;
  Square factor;
};

struct Values {
  Real energy;
  Real objective;
  Point gradient;  ///< Of the energy.
};

Values evaluate(const Model& model, const Point& point);

/// The least and the largest eigenvalue of XᵀX.
std::pair<Real, Real> extreme_eigenvalues(const Model& model);

/// Raises the singular values to the floor, through the eigenvectors of C Cᵀ. C is regular.
Square project(const Square& c, Real floor);

/// One step of "naive", "projected" or "proximal".
Point step(const Model& model, const Point& point, const std::string& method, Real smoothness);

}  // namespace haarflow::reference::vi
