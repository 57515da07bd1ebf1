#include "kernels/cuda/library_table.hpp"

namespace haarflow::gpu {

const BlasTable& blas_table() {
  static const BlasTable table = load_blas_table();
  return table;
}

const SolverTable& solver_table() {
  static const SolverTable table = load_solver_table();
  return table;
}

}  // namespace haarflow::gpu
