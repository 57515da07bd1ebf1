#include "haarflow/error.hpp"
#include "kernels/api/factories.hpp"
#include "kernels/api/host_resources.hpp"
#include "kernels/cuda/card.hpp"
#include "kernels/cuda/flow/flow.hpp"
#include "kernels/cuda/linalg/linalg.hpp"
#include "kernels/cuda/vi/vi.hpp"
#include "kernels/cuda/whitening/whitening.hpp"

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

  LinalgKernels& linalg() override { return *linalg_; }

 private:
  WhiteningKernels<double>& real_whitening() override { return *real_whitening_; }
  WhiteningKernels<Complex>& complex_whitening() override { return *complex_whitening_; }

  std::unique_ptr<WhiteningKernels<double>> real_whitening_ = make_whitening<double>(*this);
  std::unique_ptr<WhiteningKernels<Complex>> complex_whitening_ = make_whitening<Complex>(*this);
  std::unique_ptr<LinalgKernels> linalg_ = make_linalg(*this);
};

CardInfo inspect_card(int ordinal) {
  CardInfo info;
  info.backend = "cuda:" + std::to_string(ordinal);
  info.is_present = true;
  try {
    const CardProperties card = describe_card(ordinal);
    info.name = card.name;
    check_has_code(card);
    info.double_flops = card.double_flops();
    info.usable = true;
  } catch (const RuntimeFailure& error) {
    info.reason = error.marked();
  }
  return info;
}

}  // namespace
}  // namespace gpu

std::vector<CardInfo> list_cuda_devices() {
  try {
    std::vector<CardInfo> cards(gpu::count_cards());
    for (int ordinal = 0; ordinal < std::ssize(cards); ++ordinal) cards[ordinal] = gpu::inspect_card(ordinal);
    return cards;
  } catch (const RuntimeFailure& error) {
    CardInfo none;
    none.backend = "cuda";
    none.reason = error.marked();
    none.is_present = has_nvidia_card();
    return {none};
  }
}

std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& options) {
  return std::make_unique<gpu::CudaBackend>(options);
}

}  // namespace haarflow
