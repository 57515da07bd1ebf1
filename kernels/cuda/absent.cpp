// Takes the place of the CUDA back end in a build without the toolkit.
#include "haarflow/error.hpp"
#include "kernels/api/factories.hpp"

namespace haarflow {
namespace {

constexpr const char* kReason = "this haarflow was built without CUDA; put nvcc on the PATH and build it again";

}  // namespace

std::vector<DeviceInfo> list_cuda_devices() {
  return {{.backend = "cuda", .name = "", .usable = false, .reason = kReason}};
}

std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& /*options*/) { throw RuntimeFailure(kReason); }

}  // namespace haarflow
