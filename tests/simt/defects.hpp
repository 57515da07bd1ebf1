#pragma once

namespace haarflow::simt {

/// Errors that a test plants in every card's arithmetic.
struct Defects {
  double mma = 0;        ///< Added to a product on the tensor cores.
  double sgemm = 0;      ///< The relative error of cuBLAS in single precision.
  double sine = 0;       ///< Added by sincospi(), which all kernels that draw rotations use.
  bool results = false;  ///< All that is copied back to the host is wrong, as if every kernel were.
  double product = 0;    ///< Added by unfused_product().
};

inline Defects defects;

}  // namespace haarflow::simt
