// Takes the place of the CUDA back end in a build without the toolkit.
#include "haarflow/error.hpp"
#include "kernels/api/factories.hpp"
#include "kernels/api/host_resources.hpp"

namespace haarflow {
namespace {

constexpr const char* kReason = "this haarflow was built without CUDA; " HAARFLOW_CUDA_ADVICE ", and build it again";

}  // namespace

std::vector<CardInfo> list_cuda_devices() {
  CardInfo none;
  none.backend = "cuda";
  none.reason = kReason;
  none.is_present = has_nvidia_card();
  return {none};
}

std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& /*options*/) { throw RuntimeFailure(kReason); }

}  // namespace haarflow
