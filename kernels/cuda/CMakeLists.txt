if(NOT HAARFLOW_HAS_CUDA)
  haarflow_component(cuda SOURCES absent.cpp)
  return()
endif()

# cuBLAS and cuSOLVER are loaded when first needed, and cuRAND's generator is a header: only the runtime is linked.
haarflow_component(cuda
  SOURCES backend.cpp card.cpp devices.cpp libraries.cpp library_batch.cpp library_loader.cpp library_table.cpp
          status.cpp whitening.cpp batched.cpp batched_outputs.cu batched_steps.cu
          cholesky.cu compaction.cu fused_chunk.cu haar.cu library_chunk.cu probe.cu trajectories.cu
          bounds.cu eigen/block_reduction.cu eigen/singular_values.cu eigen/solver.cpp eigen/tridiagonal_values.cu
          eigen/warp_reduction.cu register_haar.cu tensor/advance.cu tensor/chunk.cpp
          flow/adam.cu flow/batches.cu flow/convolution.cu flow/coupling.cu flow/dense.cu flow/flow.cpp flow/graph.cpp
          flow/sgemm.cpp
          vi/vi.cu
  LIBRARIES CUDA::cudart_static ${CMAKE_DL_LIBS})
target_compile_definitions(haarflow_cuda PRIVATE HAARFLOW_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
# haarflow_flags asks nvcc for C++20. Left unset, these follow C++'s, and CMake 3.25 stops for want of the flag.
set_target_properties(haarflow_cuda PROPERTIES CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED OFF)
