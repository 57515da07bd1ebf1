#include "kernels/cuda/flow/graph.hpp"

#include <exception>
#include <memory>

#include "kernels/cuda/status.hpp"

namespace haarflow::gpu {
namespace {

using Graph = std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)>;

/// Null if something has spoilt the capture.
Graph capture(Card& card, cudaStreamCaptureMode mode, const std::function<void()>& calls) {
  cudaStream_t stream = card.stream();
  check(cudaStreamBeginCapture(stream, mode), "start to record a CUDA graph");
  std::exception_ptr failure;
  try {
    calls();
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t recorded = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream, &recorded);
  Graph graph(status == cudaSuccess ? recorded : nullptr, cudaGraphDestroy);
  forget_last_error();
  if (status == cudaErrorStreamCaptureInvalidated) return graph;  // That is then why a call failed.
  if (failure) std::rethrow_exception(failure);
  check(status, "record a CUDA graph");
  return graph;
}

}  // namespace

std::function<void()> record_graph(Card& card, const std::function<void()>& calls) {
  // The runtime and cuBLAS load each kernel at its first launch. They do so in a rehearsal that runs nothing, in the
  // mode that lets them allocate.
  if (!capture(card, cudaStreamCaptureModeRelaxed, calls)) return calls;
  // This mode binds only our own thread: others in the process may go on using their cards.
  const Graph graph = capture(card, cudaStreamCaptureModeThreadLocal, calls);
  if (!graph) return calls;
  cudaGraphExec_t made = nullptr;
  check(cudaGraphInstantiate(&made, graph.get(), 0), "prepare a CUDA graph");
  // The runtime keeps a destroyed graph until its launches have run.
  const std::shared_ptr<CUgraphExec_st> executable(made, cudaGraphExecDestroy);
  return [&card, executable] { check(cudaGraphLaunch(executable.get(), card.stream()), "launch a CUDA graph"); };
}

}  // namespace haarflow::gpu
