#include "tests/simt/library_handle.hpp"

namespace haarflow::gpu {

const BlasTable& blas_table() {
  static const BlasTable table = simt::make_cublas();
  return table;
}

const SolverTable& solver_table() {
  ++simt::Call()->usage.solver_requests;
  static const SolverTable table = simt::make_cusolver();
  return table;
}

}  // namespace haarflow::gpu
