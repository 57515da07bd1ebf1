#include "host/data/inputs.hpp"
#include "kernels/common/non_standardness.hpp"
#include "kernels/common/random.hpp"

namespace haarflow {

double normalize_spectrum(std::span<double> values) {
  const auto count = static_cast<double>(values.size());
  const int exponent = std::ilogb(std::ranges::max(values));
  double sum = 0;
  for (double& value : values) {
    value = std::ldexp(value, -exponent);
    sum += value;
  }
  // The mean is rough + rest. Near the identity value - rough is exact, so delta keeps all of its digits.
  const double rough = sum / count;
  double rest = 0;
  for (const double value : values) rest += value - rough;
  rest /= count;
  const double mean = rough + rest;

  double s = 0;
  for (double& value : values) {
    const double delta = (value - rough - rest) / mean;
    value /= mean;
    s += excess_over_log(delta, std::log(value));
  }
  return s / 2;
}

bool exceeds_condition_limit(double condition) { return !(condition <= kMaxCondition * (1 + 1e-12)); }

std::string describe_condition(double condition, std::string_view relation) {
  if (!is_finite(condition)) return fmt::format("has a condition number far above the limit of {:g}", kMaxCondition);
  return fmt::format("has a condition number {} {:.7g}, above the limit of {:g}", relation, condition, kMaxCondition);
}

std::optional<std::string> spectrum_fault(std::span<const double> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = values[i];
    if (is_finite(value) && value > 0) continue;
    const char* kind = !is_finite(value) ? "non-finite" : value == 0 ? "singular" : "indefinite";
    return fmt::format("is {}: eigenvalue {} of {} is {}, but each must be positive and finite", kind, i + 1,
                       values.size(), value);
  }
  const auto [smallest, largest] = std::ranges::minmax(values);
  if (exceeds_condition_limit(largest / smallest)) return describe_condition(largest / smallest, "of");
  return std::nullopt;
}

namespace {

AsGiven centred(std::vector<double> deviations, double s_diagonal) {
  return {.mean = std::vector<double>(deviations.size(), 0.0),
          .units = std::vector<double>(deviations.size(), 1.0),
          .deviations = std::move(deviations),
          .s_diagonal = s_diagonal};
}

// The synthetic spectra of Draxler, Schnörr and Köthe (2022), appendix A.4.

enum class Family { kOne, kAllButOne, kHalves, kUniform, kLogUniform };
constexpr std::array<std::string_view, 5> kNames = {"one", "all-but-one", "halves", "uniform", "log-uniform"};

std::string_view name_of(Family family) { return kNames[static_cast<int>(family)]; }

void check_options(const FamilyOptions& options, Index families) {
  constexpr double kBytesBesideSpectrum = 96;  // Its S and its label.
  check_dim(options.dim, "⟨dim⟩");
  check_range(options.vary, 1, kMaxInputs / families, "⟨vary⟩");
  check_value(options.vmax > 1 && options.vmax <= kMaxCondition, "⟨vmax⟩", options.vmax,
              fmt::format("above 1 and at most {:g}", kMaxCondition));
  check_value(options.epsilon >= 0 && options.epsilon < 1, "⟨epsilon⟩", options.epsilon, "at least 0 and below 1");
  check_fits_in_memory(static_cast<double>(families * options.vary) * (options.dim * 8.0 + kBytesBesideSpectrum),
                       "the families' spectra", "lower ⟨vary⟩ or ⟨dim⟩");
}

/// Point `index` of linspace(-1, 1, count); exactly 0 in the middle.
double signed_fraction(Index index, Index count) {
  return count == 1 ? -1 : static_cast<double>(2 * index - (count - 1)) / static_cast<double>(count - 1);
}

void fill_varied(Family family, double v, double epsilon, std::span<double> spectrum) {
  const Index dim = std::ssize(spectrum);
  const Index leading = family == Family::kOne ? 1 : family == Family::kAllButOne ? dim - 1 : dim / 2;
  const double rest = family == Family::kHalves ? 1 / v : 1;
  for (Index i = 0; i < dim; ++i) spectrum[i] = (i < leading ? v : rest) * (1 + epsilon * signed_fraction(i, dim));
}

/// Eigenvalue i of a family's spectrum k is block i of stream k, whichever other families are asked for.
void fill_random(Family family, Index k, const FamilyOptions& options, std::span<double> spectrum) {
  const Purpose purpose = family == Family::kUniform ? Purpose::kUniformFamily : Purpose::kLogUniformFamily;
  for (Index i = 0; i < options.dim; ++i) {
    const Words words = philox(counter_of(purpose, {.layer = 0, .rotation = 0, .input = k}, i), options.seed);
    const double u = uniform(words.x, words.y);
    spectrum[i] = family == Family::kUniform ? 2 * u : std::pow(options.vmax, 2 * u - 1);
  }
}

void append_family(Family family, const FamilyOptions& options, Inputs::Parts& parts) {
  std::vector<double> spectrum(options.dim);
  for (Index k = 0; k < options.vary; ++k) {
    std::string label;
    if (family == Family::kUniform || family == Family::kLogUniform) {
      fill_random(family, k, options, spectrum);
      label = fmt::format("{} {}", name_of(family), k);
    } else {
      const double v = std::pow(options.vmax, signed_fraction(k, options.vary));
      if (v == 1) continue;
      fill_varied(family, v, options.epsilon, spectrum);
      label = fmt::format("{} v={:.6g}", name_of(family), v);
    }
    if (const auto fault = spectrum_fault(spectrum)) reject("the spectrum '{}' {}; lower ⟨vmax⟩", label, *fault);
    if (parts.count == 0) parts.first = given_variances(spectrum);
    parts.s.push_back(normalize_spectrum(spectrum));
    parts.spectra.insert(parts.spectra.end(), spectrum.begin(), spectrum.end());
    parts.labels.push_back(std::move(label));
    ++parts.count;
  }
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

Inputs Inputs::families(const FamilyOptions& options) {
  const std::vector<Index> chosen = chosen_places("⟨family⟩", options.family, kNames);
  check_options(options, std::ssize(chosen));

  auto parts = std::make_shared<Parts>();
  parts->dim = options.dim;
  parts->spectra.reserve(chosen.size() * options.vary * options.dim);
  FamilyOptions used = options;
  used.family.clear();
  for (const Index place : chosen) {
    append_family(static_cast<Family>(place), options, *parts);
    used.family.emplace_back(kNames[place]);
  }
  parts->options = values_of(used, {"seed"});
  return Inputs(std::move(parts));
}

}  // namespace haarflow
