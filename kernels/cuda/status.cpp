#include "kernels/cuda/status.hpp"

#include "haarflow/error.hpp"

namespace haarflow::gpu {
namespace {

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

/// The runtime gives one status for a missing driver and for an old one; only the version tells them apart.
std::string explain_driver() {
  int version = 0;
  if (cudaDriverGetVersion(&version) != cudaSuccess || version == 0) {
    return "no NVIDIA driver is installed; install one, or use ⟨backend⟩ cpu";
  }
  return "the NVIDIA driver supports CUDA " + version_text(version) + ", but this haarflow was built with CUDA " +
         version_text(CUDART_VERSION) + "; update the driver, or build with an older toolkit";
}

}  // namespace

std::string explain(cudaError_t status) {
  const std::string reported = std::string(cudaGetErrorString(status)) + " (" + cudaGetErrorName(status) + ")";
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
      return explain_driver();
    case cudaErrorNoDevice:
      return "the NVIDIA driver sees no card; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use ⟨backend⟩ cpu";
    case cudaErrorMemoryAllocation:
      return "the card is out of memory; end other jobs on it, make this one smaller, or use ⟨backend⟩ cpu";
    case cudaErrorDevicesUnavailable:
      return "the card is reserved for another process; wait for it, or choose another with ⟨backend⟩ cuda:N";
    case cudaErrorUnsupportedPtxVersion:
      return "the NVIDIA driver is too old to compile this build's code for the card; update it, or build with "
             "-DCMAKE_CUDA_ARCHITECTURES=native";
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
      return reported + "; restart the machine if the driver was just updated, or use ⟨backend⟩ cpu";
    default:
      return reported + "; check the card with nvidia-smi, or use ⟨backend⟩ cpu";
  }
}

void forget_last_error() noexcept { static_cast<void>(cudaGetLastError()); }

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  forget_last_error();
  throw RuntimeFailure("cannot " + std::string(action) + ": " + explain(status));
}

}  // namespace haarflow::gpu
