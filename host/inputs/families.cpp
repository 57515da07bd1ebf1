// The synthetic spectra of Draxler, Schnörr and Köthe (2022), appendix A.4.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"
#include "host/inputs/parts.hpp"
#include "host/inputs/spectrum.hpp"
#include "host/io/quote.hpp"
#include "kernels/common/random.hpp"

namespace haarflow {
namespace {

enum class Family { kOne, kAllButOne, kHalves, kUniform, kLogUniform };
constexpr std::array<std::string_view, 5> kNames = {"one", "all-but-one", "halves", "uniform", "log-uniform"};

std::string_view name_of(Family family) { return kNames[static_cast<int>(family)]; }

/// The families that are asked for, once each and in the paper's order.
std::vector<Family> chosen_families(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::ranges::count(kNames, name) == 0) {
      throw InvalidArgument(fmt::format("--family is {}, but must be one of {}", quote(name), fmt::join(kNames, ", ")));
    }
  }
  std::vector<Family> families;
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (names.empty() || std::ranges::count(names, kNames[i]) > 0) families.push_back(static_cast<Family>(i));
  }
  return families;
}

void check_options(const FamilyOptions& options, Index families) {
  constexpr double kBytesBesideSpectrum = 96;  // Its S and its label.
  check_dim(options.dim, "--dim");
  check_range(options.vary, 1, kMaxInputs / families, "--vary");
  if (!(options.vmax > 1 && options.vmax <= kMaxCondition)) {
    throw InvalidArgument(
        fmt::format("--vmax is {}, but must be above 1 and at most {:g}", options.vmax, kMaxCondition));
  }
  if (!(options.epsilon >= 0 && options.epsilon < 1)) {
    throw InvalidArgument(fmt::format("--epsilon is {}, but must be at least 0 and below 1", options.epsilon));
  }
  check_fits_in_memory(static_cast<double>(families * options.vary) * (options.dim * 8.0 + kBytesBesideSpectrum),
                       "the families' spectra", "lower --vary or --dim");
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
    if (const auto fault = spectrum_fault(spectrum)) {
      throw InvalidArgument(fmt::format("the spectrum '{}' {}; lower --vmax", label, *fault));
    }
    if (parts.count == 0) parts.first = given_variances(spectrum);
    parts.s.push_back(normalize_spectrum(spectrum));
    parts.spectra.insert(parts.spectra.end(), spectrum.begin(), spectrum.end());
    parts.labels.push_back(std::move(label));
    ++parts.count;
  }
}

}  // namespace

Inputs Inputs::families(const FamilyOptions& options) {
  const std::vector<Family> chosen = chosen_families(options.family);
  check_options(options, std::ssize(chosen));

  auto parts = std::make_shared<Parts>();
  parts->dim = options.dim;
  parts->spectra.reserve(chosen.size() * options.vary * options.dim);
  std::vector<std::string> names;
  for (const Family family : chosen) {
    append_family(family, options, *parts);
    names.emplace_back(name_of(family));
  }
  parts->options = {{"family", names},
                    {"dim", options.dim},
                    {"vary", options.vary},
                    {"vmax", options.vmax},
                    {"epsilon", options.epsilon}};
  return Inputs(std::move(parts));
}

}  // namespace haarflow
