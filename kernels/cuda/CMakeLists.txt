if(NOT HAARFLOW_HAS_CUDA)
  haarflow_component(cuda ALONE absent.cpp)
  target_compile_definitions(haarflow_cuda PRIVATE HAARFLOW_CUDA_ADVICE="${haarflow_cuda_advice}")
  return()
endif()

# The kernels, in units of about equal cost. The emulation compiles the same units.
haarflow_unit(kernels cuda_whitening.cu
  whitening/best_of.cu whitening/fused_chunk.cu linalg/haar.cu whitening/library_chunk.cu peak.cu probe.cu
  linalg/register_haar.cu whitening/trajectories.cu whitening/tensor/advance.cu
  whitening/tensor/block_step.cu whitening/reducer.cu)
haarflow_unit(kernels cuda_linalg.cu
   whitening/bounds.cu linalg/cholesky.cu linalg/eigen/block_reduction.cu linalg/eigen/singular_values.cu
  linalg/eigen/tridiagonal_values.cu linalg/eigen/warp_reduction.cu vi/vi.cu)
haarflow_unit(kernels cuda_program.cu linalg/program.cu)
haarflow_unit(kernels cuda_flow.cu flow/adam.cu flow/batches.cu flow/convolution.cu flow/coupling.cu flow/dense.cu)

# cuBLAS and cuSOLVER are loaded when first needed, and cuRAND's generator is a header: only the runtime is linked.
haarflow_component(cuda
  ALONE ${kernels} whitening/compaction.cu library_table.cpp # Thrust is slow to compile, and the emulation has its own table.
  SOURCES backend.cpp caller.cpp card.cpp devices.cpp libraries.cpp linalg/library_batch.cpp linalg/linalg.cpp library_loader.cpp status.cpp
          whitening/whitening.cpp linalg/eigen/solver.cpp whitening/tensor/chunk.cpp flow/flow.cpp flow/graph.cpp flow/sgemm.cpp
  LIBRARIES CUDA::cudart_static ${CMAKE_DL_LIBS})
list(JOIN CMAKE_CUDA_ARCHITECTURES "/" architectures)
target_compile_definitions(haarflow_cuda PRIVATE
  HAARFLOW_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}" HAARFLOW_CUDA_ARCHITECTURES="${architectures}")
