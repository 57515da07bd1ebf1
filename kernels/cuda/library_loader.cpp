#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <vector>

#include "haarflow/error.hpp"
#include "kernels/cuda/library_table.hpp"

namespace haarflow::gpu {
namespace {

namespace fs = std::filesystem;

/// The file of the library with this soname, if the process has loaded it.
std::optional<fs::path> loaded_file(const std::string& soname) {
  void* handle = dlopen(soname.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return std::nullopt;
  const link_map* entry = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&entry));
  fs::path file = entry->l_name;
  dlclose(handle);
  return file;
}

/// For CUDA 12, pip gives each library a folder of its own: nvidia/`package`/lib.
std::vector<fs::path> places_of(const std::string& soname, const char* package, const LibraryFiles& files) {
  if (const std::optional<fs::path> file = loaded_file(soname)) return {*file};
  std::vector<fs::path> places;
  const auto add = [&](const fs::path& place) {
    if (std::ranges::count(places, place) == 0) places.push_back(place);
  };
  for (const std::string& other : {files.blas, files.blas_kernels, files.solver}) {
    const std::optional<fs::path> file = loaded_file(other);
    if (!file) continue;
    add((file->parent_path() / soname).lexically_normal());
    add((file->parent_path() / "../.." / package / "lib" / soname).lexically_normal());
  }
  add(soname);
  add(fs::path(HAARFLOW_CUDA_LIBRARY_DIR) / soname);
  return places;
}

class SharedObject {
 public:
  /// `need` says what the library is for.
  SharedObject(const std::string& soname, const char* package, const char* need, const LibraryFiles& files) {
    std::string attempts;
    for (const fs::path& place : places_of(soname, package, files)) {
      file_ = place;
      handle_ = dlopen(place.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      const std::string cause = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread.
      attempts += (attempts.empty() ? "" : "; ") + (cause.starts_with(file_) ? cause : file_ + ": " + cause);
    }
    throw RuntimeFailure("cannot load " + soname + ", which " + need + " need on a card (" + attempts +
                         "); install it from the release of the other CUDA libraries, add its folder to "
                         "LD_LIBRARY_PATH, or use ⟨backend⟩ cpu");
  }

  template <class Function>
  void find(Function*& function, const std::string& name) const {
    function = reinterpret_cast<Function*>(dlsym(handle_, name.c_str()));
    if (function != nullptr) return;
    throw RuntimeFailure(file_ + " has no function " + name + "; reinstall the CUDA libraries, or use ⟨backend⟩ cpu");
  }

 private:
  std::string file_;
  void* handle_ = nullptr;
};

template <class V>
void find_routines(const SharedObject& blas, BlasRoutines<V>& routines) {
  const std::string prefix = std::string("cublas") + "SDCZ"[kScalarPlace<V>];
  blas.find(routines.gemm_batched, prefix + "gemmStridedBatched");
  blas.find(routines.trsm_batched, prefix + "trsmBatched");
}

template <class V>
void find_routines(const SharedObject& solver, SolverRoutines<V>& routines) {
  const std::string prefix = std::string("cusolverDn") + "SDCZ"[kScalarPlace<V>];
  const auto find = [&](auto& routine, auto& size, const char* real, const char* complex) {
    const std::string name = prefix + (std::is_floating_point_v<V> ? real : complex);
    solver.find(routine, name);
    solver.find(size, name + "_bufferSize");
  };
  solver.find(routines.potrf_batched, prefix + "potrfBatched");
  find(routines.potrf, routines.potrf_size, "potrf", "potrf");
  find(routines.getrf, routines.getrf_size, "getrf", "getrf");
  find(routines.geqrf, routines.geqrf_size, "geqrf", "geqrf");
  find(routines.orgqr, routines.orgqr_size, "orgqr", "ungqr");
  find(routines.sytrd, routines.sytrd_size, "sytrd", "hetrd");
  find(routines.syevd, routines.syevd_size, "syevd", "heevd");
  find(routines.gesvd, routines.gesvd_size, "gesvd", "gesvd");
}

}  // namespace

BlasTable load_blas_table(const LibraryFiles& files) {
  const SharedObject blas(files.blas, "cublas", "flows and large matrices", files);
  BlasTable table{};
  blas.find(table.create, "cublasCreate_v2");
  blas.find(table.destroy, "cublasDestroy_v2");
  blas.find(table.set_stream, "cublasSetStream_v2");
  blas.find(table.set_workspace, "cublasSetWorkspace_v2");
  blas.find(table.sgemm, "cublasSgemm_v2");
  std::apply([&](auto&... routines) { (find_routines(blas, routines), ...); }, table.routines);
  return table;
}

SolverTable load_solver_table(const LibraryFiles& files) {
  const SharedObject solver(files.solver, "cusolver", "large matrices", files);
  SolverTable table{};
  solver.find(table.create, "cusolverDnCreate");
  solver.find(table.destroy, "cusolverDnDestroy");
  solver.find(table.set_stream, "cusolverDnSetStream");
  std::apply([&](auto&... routines) { (find_routines(solver, routines), ...); }, table.routines);
  return table;
}

}  // namespace haarflow::gpu
