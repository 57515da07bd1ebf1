#include "kernels/cuda/devices.hpp"

#include "haarflow/error.hpp"
#include "kernels/cuda/probe.hpp"
#include "kernels/cuda/status.hpp"

namespace haarflow::gpu {

int count_cards() {
  int count = 0;
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count == 0) status = cudaErrorNoDevice;
  if (status == cudaSuccess) return count;
  forget_last_error();
  throw RuntimeFailure(explain(status));
}

CardProperties describe_card(int ordinal) {
  const int count = count_cards();
  if (ordinal < 0 || ordinal >= count) {
    throw RuntimeFailure("there is no card cuda:" + std::to_string(ordinal) + ", as the last is cuda:" +
                         std::to_string(count - 1) + "; choose one that `haarflow devices` lists");
  }
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "read the properties of cuda:" + std::to_string(ordinal));
  return {.ordinal = ordinal,
          .name = properties.name,
          .major = properties.major,
          .minor = properties.minor,
          .multiprocessors = properties.multiProcessorCount,
          .plain_shared_bytes = static_cast<Index>(properties.sharedMemPerBlock),
          .max_shared_bytes = static_cast<Index>(properties.sharedMemPerBlockOptin)};
}

void open_card(const CardProperties& card) {
  check(cudaSetDevice(card.ordinal), "open " + card.id());
  const cudaError_t status = load_probe_kernel();
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
    forget_last_error();
    const std::string architecture = std::to_string(10 * card.major + card.minor);
    throw RuntimeFailure("this haarflow has no code for " + card.id() + " (" + card.name + ", sm_" + architecture +
                         "); build it again with -DCMAKE_CUDA_ARCHITECTURES=" + architecture +
                         ", or use --backend cpu");
  }
  check(status, "load a kernel on " + card.id());
}

}  // namespace haarflow::gpu
