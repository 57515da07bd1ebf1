// The step as one would compose it from batched calls of cuBLAS and cuSOLVER. It gets its rotations for nothing, never
// stops a trajectory, and has no guard against ill-conditioning.
#pragma once

#include "kernels/cuda/linalg/library_batch.hpp"

namespace haarflow::peers {

/// Trajectory t starts from input t % inputs and takes rotation t / inputs, as in a chunk.
class VendorSweep {
 public:
  VendorSweep(gpu::Card& card, Index dim, Index inputs, Index rotations);

  /// Queues the whole sweep. On the card: `spectra` (inputs, dim), `q` (layers, rotations, dim, dim), and `s`
  /// (layers, trajectories).
  void run(const double* spectra, const double* q, Index layers, double* s);

 private:
  Index inputs_;
  Index rotations_;
  gpu::LibraryBatch<double> factors_;
  Buffer<double> products_;
};

}  // namespace haarflow::peers
