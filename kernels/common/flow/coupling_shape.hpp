// Which coupling a block has, and its sizes.
#pragma once

namespace haarflow {

/// The kernels keep arrays of these sizes for each element.
inline constexpr int kMaxBins = 64;
inline constexpr int kMaxComponents = 16;
inline constexpr int kMaxDegree = 8;
inline constexpr int kMaxShared = 160;

/// A size that the coupling does not use is 0.
struct CouplingShape {
  int kind = 0;  ///< Its place in couplings/list.hpp; 0 is the affine one. It is never stored.
  int bins = 0;
  int components = 0;
  int degree = 0;
  float bound = 0;
  int shared = 0;  ///< Its own parameters, which all elements of a block share.
};

}  // namespace haarflow
