#include <dlfcn.h>

#include "haarflow/error.hpp"
#include "kernels/cuda/library_table.hpp"

namespace haarflow::gpu {
namespace {

class SharedObject {
 public:
  explicit SharedObject(const std::string& file) : file_(file), handle_(open(file)) {
    if (handle_ != nullptr) return;
    const std::string cause = dlerror();
    handle_ = open(HAARFLOW_CUDA_LIBRARY_DIR "/" + file);
    if (handle_ != nullptr) return;
    throw RuntimeFailure("cannot load " + file + ", which flows and large matrices need on a card (" + cause +
                         "); install cuBLAS and cuSOLVER, add their folder to LD_LIBRARY_PATH, or use --backend cpu");
  }

  template <class Function>
  void find(Function*& function, const std::string& name) const {
    function = reinterpret_cast<Function*>(dlsym(handle_, name.c_str()));
    if (function != nullptr) return;
    throw RuntimeFailure(file_ + " has no function " + name + "; reinstall the CUDA libraries, or use --backend cpu");
  }

 private:
  static void* open(const std::string& path) { return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL); }

  std::string file_;
  void* handle_;
};

template <class T>
Routines<T> find_routines(const SharedObject& blas, const SharedObject& solver) {
  const std::string letter = kIsComplex<T> ? "Z" : "D";
  const std::string prefix = "cusolverDn" + letter;
  const std::string orgqr = prefix + (kIsComplex<T> ? "ungqr" : "orgqr");
  const std::string sytrd = prefix + (kIsComplex<T> ? "hetrd" : "sytrd");
  Routines<T> routines{};
  blas.find(routines.gemm_batched, "cublas" + letter + "gemmStridedBatched");
  blas.find(routines.trsm_batched, "cublas" + letter + "trsmBatched");
  solver.find(routines.potrf_batched, prefix + "potrfBatched");
  solver.find(routines.potrf_size, prefix + "potrf_bufferSize");
  solver.find(routines.potrf, prefix + "potrf");
  solver.find(routines.geqrf_size, prefix + "geqrf_bufferSize");
  solver.find(routines.geqrf, prefix + "geqrf");
  solver.find(routines.orgqr_size, orgqr + "_bufferSize");
  solver.find(routines.orgqr, orgqr);
  solver.find(routines.sytrd_size, sytrd + "_bufferSize");
  solver.find(routines.sytrd, sytrd);
  return routines;
}

}  // namespace

LibraryTable load_library_table(const LibraryFiles& files) {
  const SharedObject blas(files.blas);
  const SharedObject solver(files.solver);
  LibraryTable table{};
  blas.find(table.create_blas, "cublasCreate_v2");
  blas.find(table.destroy_blas, "cublasDestroy_v2");
  blas.find(table.set_blas_stream, "cublasSetStream_v2");
  blas.find(table.set_blas_workspace, "cublasSetWorkspace_v2");
  blas.find(table.sgemm, "cublasSgemm_v2");
  solver.find(table.create_solver, "cusolverDnCreate");
  solver.find(table.destroy_solver, "cusolverDnDestroy");
  solver.find(table.set_solver_stream, "cusolverDnSetStream");
  table.for_real = find_routines<double>(blas, solver);
  table.for_complex = find_routines<Complex>(blas, solver);
  return table;
}

}  // namespace haarflow::gpu
