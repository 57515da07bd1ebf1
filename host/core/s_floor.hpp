#pragma once

namespace haarflow {

/// The S that n samples of pure noise show. To first order in 1/n, each of the D + D (D + 1) / 2 estimated moments
/// adds 1 / 2n.
inline double s_floor_of(double dim, double samples) { return dim * (dim + 3) / (4 * samples); }

}  // namespace haarflow
