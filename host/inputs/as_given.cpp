#include "host/inputs/as_given.hpp"

#include <cmath>

#include "host/inputs/spectrum.hpp"
#include "kernels/common/non_standardness.hpp"

namespace haarflow {
namespace {

AsGiven centred(std::vector<double> deviations, double s_diagonal) {
  return {.mean = std::vector<double>(deviations.size(), 0.0),
          .units = std::vector<double>(deviations.size(), 1.0),
          .deviations = std::move(deviations),
          .s_diagonal = s_diagonal};
}

}  // namespace

AsGiven given_variances(std::span<const double> variances) {
  std::vector<double> deviations;
  double s = 0;
  for (const double variance : variances) {
    deviations.push_back(std::sqrt(variance));
    s += excess_over_log(variance - 1, std::log(variance)) / 2;
  }
  return centred(std::move(deviations), s);
}

AsGiven given_deviations(std::vector<double> deviations) {
  double s = 0;
  for (const double sigma : deviations) s += excess_over_log((sigma - 1) * (sigma + 1), 2 * std::log(sigma)) / 2;
  return centred(std::move(deviations), s);
}

}  // namespace haarflow
