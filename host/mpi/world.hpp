// The command's side of MPI. It lives in a module of its own, so that only a run under mpirun needs an MPI library.
#pragma once

#include <string>

#include "haarflow/cluster.hpp"

namespace haarflow {

/// Where a rank runs.
struct Seat {
  std::string host = {};
  int local_rank = 0;  ///< Among the ranks of its node.
  int sharers = 1;     ///< The ranks that may use some of its cores, itself included.
};

/// All the ranks of the job.
class World : public Ranks {
 public:
  virtual const Seat& seat() const = 0;
  /// Waits for every rank, ends MPI, and returns the greatest of their statuses.
  virtual int finish(int status) = 0;
  /// Ends every rank at once.
  [[noreturn]] virtual void abort(int status) = 0;
};

}  // namespace haarflow

/// Starts MPI. Call it once; the result lives as long as the process.
extern "C" HAARFLOW_API haarflow::World* haarflow_start_mpi();
