#include "host/flow/mixture.hpp"
#include "host/core/distributions.hpp"

namespace haarflow {

MixtureMap::MixtureMap(const Variables& variables, const Mixture& mixture)
    : variables_(variables), mixture_(mixture), numbers_(variables.numbers()), residuals_(mixture.size() * numbers_) {}

void MixtureMap::start() {
  candidates_.clear();
  for (const Component& component : mixture_) {
    candidates_.push_back({&component, residuals_.data() + candidates_.size() * numbers_, component.weight});
  }
  number_ = first_level_ = 0;
}

/// Each number that is known adds one. Beyond the limit the distribution hardly changes, and its series is long.
Index MixtureMap::degrees_of(const Candidate& one) const {
  return std::min<Index>(one.component->degrees + number_, 160);
}

void MixtureMap::predict_number() {
  for (Candidate& one : candidates_) {
    const double* row = &one.component->factor[number_ * numbers_];
    const auto degrees = static_cast<double>(one.component->degrees);
    one.location = one.component->mean[number_] + std::transform_reduce(row, row + number_, one.residuals, 0.0);
    one.scale = row[number_] * std::sqrt((degrees + one.squares) / (degrees + static_cast<double>(number_)));
  }
}

MixtureMap::Masses MixtureMap::at_number(double y) {
  Masses masses;
  for (Candidate& one : candidates_) {
    const StudentPoint point = student_at((y - one.location) / one.scale, degrees_of(one));
    masses.below += one.weight * (y < one.location ? point.tail : 1 - point.tail);
    masses.above += one.weight * (y < one.location ? 1 - point.tail : point.tail);
    masses.density += one.density = one.weight * point.density / one.scale;
  }
  return masses;
}

/// Newton's method on the latent, which is nearly linear in y, inside a bracket. It ends with at_number() of the root.
double MixtureMap::solve_number(double latent) {
  constexpr double kTolerance = 1e-6;  // The network's latents are floats.
  double y = 0, reach = 0;
  for (const Candidate& one : candidates_) y += one.weight * one.location;
  for (const Candidate& one : candidates_) reach += one.weight * (abs2(one.scale) + abs2(one.location - y));
  reach = std::sqrt(reach);
  y += reach * latent;
  double low = -INFINITY, high = INFINITY;
  for (int round = 0; round < 200; ++round) {
    const Masses masses = at_number(y);
    const double here = normal_quantile(masses.below, masses.above);
    if (std::abs(here - latent) < kTolerance) return y;
    (here < latent ? low : high) = y;
    const double step = std::clamp((latent - here) * std::exp(normal_log_pdf(here)) / masses.density, -reach, reach);
    if (std::abs(step) == reach) reach *= 4;
    const bool must_halve =
        !(y + step > low && y + step < high) || (round > 8 && round % 2 == 0 && is_finite(high - low));
    const double next = must_halve ? std::midpoint(low, high) : y + step;
    if (!(next > low && next < high)) return y;
    y = next;
  }
  at_number(y);
  return y;
}

/// Bayes' rule. What is left out below the least weight is left out in both directions, so the map stays exact.
void MixtureMap::reweigh(double density) {
  constexpr double kLeastWeight = 1e-7;
  std::erase_if(candidates_, [&](Candidate& one) { return (one.weight = one.density / density) < kLeastWeight; });
}

/// After at_number(y), whose density is given. Returns its logarithm.
double MixtureMap::pass_number(double y, double density) {
  double log_unit = 0;
  if (!(density > 1e-250)) {  // So far out, only the logarithms can tell the components apart.
    for (Candidate& one : candidates_) {
      const auto n = static_cast<double>(degrees_of(one));
      one.density = std::log(one.weight * student_at(0, degrees_of(one)).density / one.scale) -
                    (n + 1) / 2 * std::log1p(abs2((y - one.location) / one.scale) / n);
    }
    log_unit = std::ranges::max(candidates_, {}, &Candidate::density).density;
    density = 0;
    for (Candidate& one : candidates_) density += one.density = std::exp(one.density - log_unit);
  }
  reweigh(density);
  for (Candidate& one : candidates_) {
    const double residual = (y - one.location) / one.component->factor[number_ * (numbers_ + 1)];
    one.squares += abs2(one.residuals[number_] = std::clamp(residual, -1e120, 1e120));
  }
  ++number_;
  return log_unit + std::log(density);
}

MixtureMap::Masses MixtureMap::at_level(Index level, Index levels) {
  Masses masses;
  for (Candidate& one : candidates_) {
    const double* shares = &one.component->shares[first_level_];
    masses.below += one.weight * std::accumulate(shares, shares + level, 0.0);
    masses.above += one.weight * std::accumulate(shares + level + 1, shares + levels, 0.0);
    masses.density += one.density = one.weight * shares[level];
  }
  return masses;
}

double MixtureMap::forward(std::span<const double> row, std::span<const double> shares, std::span<double> latents) {
  start();
  double log_density = 0;
  for (Index j = 0; j < std::ssize(row); ++j) {
    const Index levels = variables_.levels[j];
    Masses masses = {.density = 1};
    double log_value = 0;
    if (levels == 0) {
      predict_number();
      masses = at_number(row[j]);
      log_value = pass_number(row[j], std::exchange(masses.density, 0));
    } else if (row[j] >= 0) {
      masses = at_level(static_cast<Index>(row[j]), levels);
      reweigh(masses.density);
      log_value = std::log(masses.density);
    }
    first_level_ += levels;
    if (j < variables_.given) continue;
    log_density += log_value;
    latents[j - variables_.given] =
        normal_quantile(masses.below + shares[j] * masses.density, masses.above + (1 - shares[j]) * masses.density);
  }
  return log_density;
}

void MixtureMap::inverse(std::span<const double> latents, std::span<double> row) {
  forward(row.first(variables_.given), {}, {});
  for (Index j = variables_.given; j < variables_.count(); ++j) {
    const double latent = std::clamp(latents[j - variables_.given], -30.0, 30.0);
    const Index levels = variables_.levels[j];
    if (levels == 0) {
      predict_number();
      row[j] = solve_number(latent);
      double density = 0;
      for (const Candidate& one : candidates_) density += one.density;
      pass_number(row[j], density);
      continue;
    }
    Index level = 0;
    for (double left = normal_cdf(latent); level + 1 < levels; ++level) {
      for (const Candidate& one : candidates_) left -= one.weight * one.component->shares[first_level_ + level];
      if (left < 0) break;
    }
    row[j] = static_cast<double>(level);
    reweigh(at_level(level, levels).density);
    first_level_ += levels;
  }
}

}  // namespace haarflow
