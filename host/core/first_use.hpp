// Keeps a kernel from being silently wrong on hardware that it has never met. Every entry point calls this before it
// gives a card any work.
#pragma once

#include "host/core/device.hpp"

namespace haarflow {

/// Numbers that a trial gave. Those of the device must lie within `absolute` + `relative` times the CPU's, in the
/// Euclidean norm, and have NaN in the same places.
struct Reading {
  std::vector<double> values;
  double relative = 0;
  double absolute = 0;
};

/// Runs some kernels on small, fixed inputs.
using Trial = std::function<std::vector<Reading>(Backend&)>;

inline bool is_card(const Device::Parts& device) { return device.backend->id() != "cpu"; }

/// The first time that a device meets `kernels`, such as "cholesky at dimension 8", it takes the trial, and so does the
/// CPU's plainest code. If they differ, the device falls back to its own plain kernels, with a warning. If those differ
/// too, it throws RuntimeFailure.
void check_first_use(Device::Parts& device, const std::string& kernels, const Trial& trial, const Monitor& monitor);

/// A complex number gives two.
template <class T>
std::vector<double> doubles_of(const std::vector<T>& values) {
  if constexpr (kIsComplex<T>) {
    const auto* parts = reinterpret_cast<const double*>(values.data());
    return {parts, parts + 2 * values.size()};
  } else {
    return {values.begin(), values.end()};
  }
}

/// The size of a trial's matrices. From this limit on, a card takes the kernels that it takes at any larger size.
inline Index trial_dim(Index dim) { return std::min<Index>(dim, 1025); }
/// Their count: more than one where that costs nothing.
inline Index trial_count(Index dim) { return dim <= 16 ? 2 : 1; }

/// Of matrices that are Hermitian, with eigenvalues between 0.5 and 2 and no two entries alike; as are their real
/// parts.
Complex trial_entry(Index dim, Index item, Index i, Index j);

/// Those, (trial_count, dim, dim).
template <class T>
std::vector<T> trial_matrices(Index dim);

/// Appends a spectrum of mean 1 whose logarithms rise evenly, by about `log_condition` in all. Returns its S.
double add_trial_spectrum(Index dim, double log_condition, std::vector<double>& spectra);

/// The check of a card's Haar sampling.
void check_haar_kernels(Device::Parts& device, Group group, Index dim, const Monitor& monitor);

}  // namespace haarflow
