#include "kernels/cuda/devices.hpp"

#include <algorithm>

#include "haarflow/error.hpp"
#include "kernels/cuda/probe.hpp"
#include "kernels/cuda/status.hpp"

namespace haarflow::gpu {

namespace {

[[noreturn]] void refuse_for_lack_of_code(const CardProperties& card) {
  constexpr int kOldestOfCuda13 = 75;
  constexpr int kNewestOfEveryToolkit = 90;  // Its PTX serves all later cards.
  const int architecture = 10 * card.major + card.minor;
  const bool needs_cuda12 = CUDART_VERSION >= 13'000 && architecture < kOldestOfCuda13;
  throw RuntimeFailure("this haarflow has no code for " + card.id() + " (" + card.name + ", sm_" +
                       std::to_string(architecture) + "); build it again with " +
                       (needs_cuda12 ? "a CUDA 12 toolkit, as 13 has dropped this card, and " : "") +
                       "-DCMAKE_CUDA_ARCHITECTURES=" + std::to_string(std::min(architecture, kNewestOfEveryToolkit)) +
                       " (under pip, in CMAKE_ARGS), or use ⟨backend⟩ cpu");
}

}  // namespace

double CardProperties::double_flops() const {
  const bool is_narrow = major == 7 || (minor == 0 && (major == 6 || major == 8));
  const int single_units = is_narrow ? 64 : 128;  // Of a multiprocessor.
  return 2 * hertz * multiprocessors * single_units / std::max(double_slowdown, 1);
}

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
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, ordinal), "read the speed of cuda:" + std::to_string(ordinal));
    return value;
  };
  return {.ordinal = ordinal,
          .name = properties.name,
          .major = properties.major,
          .minor = properties.minor,
          .multiprocessors = properties.multiProcessorCount,
          .plain_shared_bytes = static_cast<Index>(properties.sharedMemPerBlock),
          .max_shared_bytes = static_cast<Index>(properties.sharedMemPerBlockOptin),
          .double_slowdown = attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio),
          .hertz = 1e3 * attribute(cudaDevAttrClockRate)};
}

void check_has_code(const CardProperties& card) {
  const Code code = code_for(card.major, card.minor);
  if (code == Code::kNone) refuse_for_lack_of_code(card);
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "read the driver's version");
  // A driver runs the machine code of any toolkit of its major version, but compiles no PTX from a later one.
  if (code == Code::kPtx && driver < CUDART_VERSION) check(cudaErrorUnsupportedPtxVersion, "use " + card.id());
}

void open_card(const CardProperties& card) {
  check(cudaSetDevice(card.ordinal), "open " + card.id());
  const cudaError_t status = load_probe_kernel();
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
    forget_last_error();
    refuse_for_lack_of_code(card);
  }
  check(status, "load a kernel on " + card.id());
}

}  // namespace haarflow::gpu
