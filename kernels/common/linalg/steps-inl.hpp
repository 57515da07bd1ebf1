// Every step but Read and the Writes, written once for the four scalar types and all back ends: execute(team, step).
//
// A team works on a few items at once, each in a lane, and has some workers for each. The CPU's lanes are those of a
// SIMD register, with one worker; a card's team is a block of threads. So the code reads as for one matrix, but chooses
// by masks where items may differ, and no lane's result depends on another's. A routine is called by all workers, and
// ends with a sync(), unless it says otherwise.
//
// Highway must parse a function once for each instruction set. So include this after formulas.hpp, inside a namespace
// that uses haarflow::linalg and defines:
//   HAARFLOW_INLINE, HAARFLOW_ROUTINE   the marks of small and of large functions
//   HAARFLOW_LAMBDA                     that of a lambda
//   Size                                an integer that holds any place in a workspace
//   what plain_reals-inl.hpp does       for its own real numbers, with their operators
//
// A Team has:
//   Scalar, Real, Number   float or double; one of those in each lane; Real or Pair<Real>
//   kLanes                 the lanes in a Real
//   kIsAlone               whether each item has one worker
//   kTile, kPanel          the side of a tile of sums in registers; the columns that a factorisation takes at a time
//   each(begin, end)       this worker's share of a range; rows() and columns() are its share of a nested pair of loops
//   is_first()             true for one worker of each item
//   sync()                 a barrier; any(mask) is one too, and looks at all workers and lanes
//   largest(x)             over the item's workers; a barrier
//   numbers(cell), reals(cell), spacing()   the workspace, and the distance from a Number or a Real to the next
//   item(lane)             that lane of a Real, for formulas.hpp
//   prefetch()             a hint, given now and then, to fetch some of the next items

// clang-format off: each needs those above it.
#include "kernels/common/linalg/numbers-inl.hpp"
#include "kernels/common/linalg/entries-inl.hpp"
#include "kernels/common/linalg/triangles-inl.hpp"
#include "kernels/common/linalg/reflectors-inl.hpp"
#include "kernels/common/linalg/rotations-inl.hpp"
#include "kernels/common/linalg/spectra-inl.hpp"
// clang-format on
