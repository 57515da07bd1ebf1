#pragma once

#include <memory>
#include <string>

#include "kernels/api/whitening.hpp"

namespace haarflow {

class LinalgKernels;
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

  /// Whether the back end's memory is the host's. If so, the three functions after owner() throw InvalidArgument.
  virtual bool shares_host_memory() const = 0;
  /// The id() of the back end in whose memory this address lies, as far as this one can tell; "cpu" for the host's,
  /// and empty for memory that serves both the host and this back end.
  virtual std::string owner(const void* address) const = 0;
  /// Makes later work wait for what is now on the caller's stream. Throws InvalidArgument for one that it cannot use.
  virtual void wait_for(void* stream) = 0;
  /// Makes later work on the caller's stream wait for what the back end has queued.
  virtual void signal(void* stream) = 0;
  /// As allocate(), but it may outlive the back end.
  virtual std::shared_ptr<void> allocate_shared(Index bytes) = 0;
  /// The matrices of a batched call that keeps the device busy for a fraction of a second.
  virtual Index batch_bytes() const = 0;

  /// The yardstick of benchmarks: keeps every unit busy with multiply-adds in double precision, on registers alone, for
  /// a time that grows with `rounds`. It waits for them, and returns their flop.
  virtual double multiply_add(Index rounds) = 0;

  /// Makes later calls and chunks take the plainest kernels, not the fastest. Returns false if they already do.
  virtual bool fall_back() = 0;

  /// The kernels of one network, with their scratch memory. They must not outlive the back end.
  virtual std::unique_ptr<FlowKernels> make_flow(const FlowShape& shape) = 0;

  /// The descents of one regression, at their starts. They must not outlive the back end or the problem's data.
  virtual std::unique_ptr<ViBatch> make_vi(const ViProblem& problem) = 0;

  virtual LinalgKernels& linalg() = 0;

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
