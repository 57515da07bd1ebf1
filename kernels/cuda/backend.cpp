#include "haarflow/error.hpp"
#include "kernels/api/factories.hpp"
#include "kernels/cuda/batched.hpp"
#include "kernels/cuda/card.hpp"
#include "kernels/cuda/flow/flow.hpp"
#include "kernels/cuda/probe.hpp"
#include "kernels/cuda/vi/vi.hpp"
#include "kernels/cuda/whitening.hpp"

namespace haarflow {
namespace gpu {
namespace {

class CudaBackend final : public Card {
 public:
  explicit CudaBackend(const CudaOptions& options) : Card(options.ordinal, options.force_libraries) {
    if (options.plain) Card::fall_back();
  }

  std::unique_ptr<FlowKernels> make_flow(const FlowShape& shape) override { return make_flow_kernels(*this, shape); }

  std::unique_ptr<ViBatch> make_vi(const ViProblem& problem) override { return gpu::make_vi(*this, problem); }

  BatchedKernels& batched() override { return *batched_; }

 private:
  WhiteningKernels<double>& real_whitening() override { return *real_whitening_; }
  WhiteningKernels<Complex>& complex_whitening() override { return *complex_whitening_; }

  std::unique_ptr<WhiteningKernels<double>> real_whitening_ = make_whitening<double>(*this);
  std::unique_ptr<WhiteningKernels<Complex>> complex_whitening_ = make_whitening<Complex>(*this);
  std::unique_ptr<BatchedKernels> batched_ = make_batched(*this);
};

DeviceInfo inspect_card(int ordinal) {
  DeviceInfo info{.backend = "cuda:" + std::to_string(ordinal), .name = "", .usable = false, .reason = ""};
  try {
    const CardProperties card = describe_card(ordinal);
    info.name = card.name;
    // Opening a card takes time and some of its memory, so a listing opens only those in doubt.
    if (!is_built_for(card.major, card.minor)) open_card(card);
    info.usable = true;
  } catch (const RuntimeFailure& error) {
    info.reason = error.what();
  }
  return info;
}

}  // namespace
}  // namespace gpu

std::vector<DeviceInfo> list_cuda_devices() {
  try {
    std::vector<DeviceInfo> cards(gpu::count_cards());
    for (int ordinal = 0; ordinal < std::ssize(cards); ++ordinal) cards[ordinal] = gpu::inspect_card(ordinal);
    return cards;
  } catch (const RuntimeFailure& error) {
    return {{.backend = "cuda", .name = "", .usable = false, .reason = error.what()}};
  }
}

std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& options) {
  return std::make_unique<gpu::CudaBackend>(options);
}

}  // namespace haarflow
