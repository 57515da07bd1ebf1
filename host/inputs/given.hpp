// Spectra and covariances that the user gives, in memory or in a file. Each function throws InvalidArgument for the
// first bad item, with `origin` (a file's name and a colon, or nothing) before the item's name.
#pragma once

#include <string_view>
#include <vector>

#include "haarflow/monitor.hpp"
#include "host/inputs/parts.hpp"

namespace haarflow {

/// `values` has shape (N, dim), with N >= 1.
Inputs::Parts given_spectra(std::vector<double> values, Index dim, std::string_view origin);

/// `values` has shape (N, dim, dim), with N >= 1. `rounding` is the relative spacing of the numbers as they were
/// stored, and sets how much asymmetry passes.
template <class T>
Inputs::Parts given_covariances(std::vector<T> values, Index dim, double rounding, std::string_view origin,
                                const FileOptions& options, const Monitor& monitor);

}  // namespace haarflow
