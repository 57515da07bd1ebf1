#pragma once

#include <memory>
#include <string>

#include "kernels/api/whitening.hpp"

namespace haarflow {

class BatchedKernels;
class FlowKernels;
struct FlowShape;
class ViBatch;
struct ViProblem;

/// One device: its memory, its stream and its kernels. A failure throws RuntimeFailure.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string id() const = 0;    ///< "cpu" or "cuda:N".
  virtual std::string name() const = 0;  ///< The processor or the card.

  /// Bytes that could be allocated now.
  virtual Index free_memory() const = 0;
  /// Uninitialised memory, aligned to at least 64 bytes; `bytes` is positive.
  virtual void* allocate(Index bytes) = 0;
  /// Safe while queued work still uses the memory.
  virtual void release(void* memory) noexcept = 0;
  /// Host memory that copies fastest to and from this back end; `bytes` is positive.
  virtual void* allocate_staging(Index bytes) = 0;
  virtual void release_staging(void* memory) noexcept = 0;
  /// Queues a copy from the host; `from` must stay as it is until wait().
  virtual void copy_in(void* to, const void* from, Index bytes) = 0;
  /// Queues a copy to the host; `to` holds it after wait().
  virtual void copy_out(void* to, const void* from, Index bytes) = 0;
  /// Blocks until all queued work is done.
  virtual void wait() = 0;

  /// The yardstick of benchmarks: keeps every unit busy with multiply-adds in double precision, on registers alone, for
  /// a time that grows with `rounds`. It waits for them, and returns their flop.
  virtual double multiply_add(Index rounds) = 0;

  /// Makes later calls and chunks take the plainest kernels, not the fastest. Returns false if they already do.
  virtual bool fall_back() = 0;

  /// The kernels of one network, with their scratch memory. They must not outlive the back end.
  virtual std::unique_ptr<FlowKernels> make_flow(const FlowShape& shape) = 0;

  /// The descents of one regression, at their starts. They must not outlive the back end or the problem's data.
  virtual std::unique_ptr<ViBatch> make_vi(const ViProblem& problem) = 0;

  virtual BatchedKernels& batched() = 0;

  template <class T>
  WhiteningKernels<T>& whitening() {
    if constexpr (kIsComplex<T>) {
      return complex_whitening();
    } else {
      return real_whitening();
    }
  }

 private:
  virtual WhiteningKernels<double>& real_whitening() = 0;
  virtual WhiteningKernels<Complex>& complex_whitening() = 0;
};

}  // namespace haarflow
