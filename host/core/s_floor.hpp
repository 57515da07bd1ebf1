#pragma once

namespace haarflow {

/// D (D + 3) / 4n: about the S that n samples of pure noise show.
inline double s_floor_of(double dim, double samples) { return dim * (dim + 3) / (4 * samples); }

}  // namespace haarflow
