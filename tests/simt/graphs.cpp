// Stream capture and graphs, in place of libcudart's. A graph is the list of the work that its stream was given.
#include <utility>

#include "tests/simt/fault.hpp"
#include "tests/simt/machine_state.hpp"

using haarflow::simt::Call;
using haarflow::simt::fault;
using haarflow::simt::record;

struct CUgraphExec_st {  // NOLINT(readability-identifier-naming): the runtime's header names it.
  int card;
  std::shared_ptr<const CUgraph_st> graph;
};

namespace haarflow::simt {
namespace {

/// The stream that this thread captures in a mode other than the relaxed one.
thread_local cudaStream_t strict_capture = nullptr;

}  // namespace

cudaError_t refuse_in_capture(cudaStream_t stream) {
  if (stream == nullptr || !stream->capture) return cudaSuccess;
  stream->capture->is_spoilt = true;
  return record(cudaErrorStreamCaptureUnsupported);
}

cudaError_t refuse_unsafe_call() { return refuse_in_capture(strict_capture); }

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (!stream->capture) {
    ++Call()->usage.submissions;
    stream->queue.push_back(std::move(work));
    return cudaSuccess;
  }
  if (stream->capture->is_spoilt) return record(cudaErrorStreamCaptureInvalidated);
  stream->capture->nodes.push_back(std::move(work));
  return cudaSuccess;
}

}  // namespace haarflow::simt

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA's names are not in our style.

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const Call call;
  call.require_stream(stream, "a capture");
  if (mode == cudaStreamCaptureModeGlobal) fault("a global capture would break what other threads do");
  if (call->must_fail(__func__)) return record(cudaErrorUnknown);
  if (stream->capture) return record(cudaErrorIllegalState);
  stream->capture = std::make_unique<CUgraph_st>();
  if (mode != cudaStreamCaptureModeRelaxed) haarflow::simt::strict_capture = stream;
  return cudaSuccess;
}

// The capture ends even if this fails.
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const Call call;
  if (!stream->capture) return record(cudaErrorIllegalState);
  std::unique_ptr<CUgraph_st> captured = std::move(stream->capture);
  if (haarflow::simt::strict_capture == stream) haarflow::simt::strict_capture = nullptr;
  *graph = nullptr;
  if (captured->is_spoilt) return record(cudaErrorStreamCaptureInvalidated);
  if (call->must_fail(__func__)) return record(cudaErrorUnknown);
  *graph = captured.release();
  ++call->usage.open_handles;
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  --Call()->usage.open_handles;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  const Call call;
  if (flags != 0) fault("no flag of a graph is emulated");
  if (call->must_fail(__func__)) return record(cudaErrorMemoryAllocation);
  *executable = new CUgraphExec_st{call.ordinal(), std::make_shared<const CUgraph_st>(*graph)};
  call->usage.graph_nodes += std::ssize(graph->nodes);
  ++call->usage.open_handles;
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const Call call;
  call.require_stream(stream, "a graph");
  if (executable->card != stream->card) fault("a graph was launched on another card than its own");
  if (call->must_fail(__func__)) return record(cudaErrorLaunchOutOfResources);
  if (const cudaError_t status = haarflow::simt::refuse_in_capture(stream)) return status;
  return haarflow::simt::enqueue(stream, [graph = executable->graph] {
    for (const auto& node : graph->nodes) node();
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  --Call()->usage.open_handles;
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
