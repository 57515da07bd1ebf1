#include <string>
#include <string_view>

#include "kernels/cuda/probe.hpp"
#include "kernels/cuda/simt.cuh"

namespace haarflow::gpu {
namespace {

// Loaded, never launched.
__global__ void probe_kernel() {}

}  // namespace

Code code_for(int major, int minor) {
  // CMake's list says which have no machine code or no PTX, as in "80-real/90". Only nvcc knows what "all" stands for.
  constexpr std::string_view kAsked = "/" HAARFLOW_CUDA_ARCHITECTURES "/";
  const auto is_asked = [&](int architecture, const char* suffix) {
    return kAsked.find('/' + std::to_string(architecture / 10) + suffix + '/') != std::string_view::npos;
  };
  Code best = Code::kNone;
  for (const int architecture : kArchitectures) {
    if (architecture > 100 * major + 10 * minor) continue;
    const bool is_virtual = is_asked(architecture, "-virtual");
    const bool has_machine_code = !is_virtual || is_asked(architecture, "-real");
    if (has_machine_code && architecture / 100 == major) return Code::kMachine;
    const bool is_last_of_all = kAsked.starts_with("/all") && architecture == *std::rbegin(kArchitectures);
    if (is_virtual || is_asked(architecture, "") || is_last_of_all) best = Code::kPtx;
  }
  return best;
}

cudaError_t load_probe_kernel() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(probe_kernel));
}

}  // namespace haarflow::gpu
