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

struct CardInfo : DeviceInfo {
  bool is_present = false;  ///< Whether the machine has a card that the user has not hidden, usable or not.
  double double_flops = 0;  ///< The nominal peak of a usable one.
};

/// Each card; or, if there is none, one unusable entry named "cuda" with the reason. It opens no context, leaves the
/// thread's current card alone, loads neither cuBLAS nor cuSOLVER, and throws nothing.
std::vector<CardInfo> list_cuda_devices();

/// Throws RuntimeFailure, with the reason, if that card is missing or unusable.
std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& options = {});

}  // namespace haarflow
