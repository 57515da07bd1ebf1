if(NOT HAARFLOW_HAS_CUDA)
  haarflow_component(cuda ALONE absent.cpp)
  target_compile_definitions(haarflow_cuda PRIVATE HAARFLOW_CUDA_ADVICE="${haarflow_cuda_advice}")
  return()
endif()

# The kernels, in units of about equal cost. The emulation compiles the same units.
haarflow_unit(kernels cuda_whitening.cu
  fused_chunk.cu haar.cu library_chunk.cu peak.cu probe.cu register_haar.cu trajectories.cu tensor/advance.cu)
haarflow_unit(kernels cuda_linalg.cu
  batched_outputs.cu batched_steps.cu bounds.cu cholesky.cu eigen/block_reduction.cu eigen/singular_values.cu
  eigen/tridiagonal_values.cu eigen/warp_reduction.cu vi/vi.cu)
haarflow_unit(kernels cuda_flow.cu flow/adam.cu flow/batches.cu flow/convolution.cu flow/coupling.cu flow/dense.cu)

# cuBLAS and cuSOLVER are loaded when first needed, and cuRAND's generator is a header: only the runtime is linked.
haarflow_component(cuda
  ALONE ${kernels} compaction.cu library_table.cpp # Thrust is slow to compile, and the emulation has its own table.
  SOURCES backend.cpp batched.cpp card.cpp devices.cpp libraries.cpp library_batch.cpp library_loader.cpp status.cpp
          whitening.cpp eigen/solver.cpp tensor/chunk.cpp flow/flow.cpp flow/graph.cpp flow/sgemm.cpp
  LIBRARIES CUDA::cudart_static ${CMAKE_DL_LIBS})
list(JOIN CMAKE_CUDA_ARCHITECTURES "/" architectures)
target_compile_definitions(haarflow_cuda PRIVATE
  HAARFLOW_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}" HAARFLOW_CUDA_ARCHITECTURES="${architectures}")
