// The only way from the host code into a back end.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "haarflow/device.hpp"
#include "kernels/api/backend.hpp"
#include "kernels/api/thread_pool.hpp"

namespace haarflow {

struct CpuOptions {
  std::string instruction_set = {};  ///< One of cpu_instruction_sets(); empty for the best.
  bool force_blas = false;           ///< Take the path for large matrices at every size.
};

/// The instruction sets that this build has and this processor runs, best first.
std::vector<std::string> cpu_instruction_sets();

/// `pool` must outlive the back end.
std::unique_ptr<Backend> make_cpu_backend(ThreadPool& pool, const CpuOptions& options = {});

struct CudaOptions {
  int ordinal = 0;
  bool force_libraries = false;  ///< Take the cuBLAS and cuSOLVER path, meant for large matrices, at every size.
  bool plain = false;            ///< Start as after Backend::fall_back().
};

/// Each card; or, if there is none, one unusable entry named "cuda" with the reason. It loads neither cuBLAS nor
/// cuSOLVER, and throws nothing.
std::vector<DeviceInfo> list_cuda_devices();

/// Throws RuntimeFailure, with the reason, if that card is missing or unusable.
std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& options = {});

}  // namespace haarflow
