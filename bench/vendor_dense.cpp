// The batched calls of cuSOLVER and cuBLAS beside those of dense/. They check no input. None forms Q, and the SVD ends
// at D = 32. Those that work in place get their input restored for nothing.
#include <dlfcn.h>

#include "bench/dense.hpp"
#include "kernels/cuda/card.hpp"
#include "kernels/cuda/libraries.hpp"
#include "kernels/cuda/status.hpp"

namespace haarflow::benchmarks {
namespace {

/// From a library that the back end has loaded.
template <class Function>
Function find(const std::string& file, const std::string& name) {
  void* const found = dlsym(dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD), name.c_str());
  if (found == nullptr) throw std::runtime_error(file + " has no function " + name);
  return reinterpret_cast<Function>(found);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define HAARFLOW_FIND(file, name) find<decltype(&(name))>(gpu::LibraryFiles().file, #name)
#define HAARFLOW_FIND_FOR_T(file, prefix, name) \
  std::get<std::is_same_v<T, float> ? 0 : 1>(   \
      std::pair(HAARFLOW_FIND(file, prefix##S##name), HAARFLOW_FIND(file, prefix##D##name)))

// NOLINTEND(bugprone-macro-parentheses)

/// Where each item of a buffer starts.
template <class T>
class Addresses {
 public:
  Addresses(const Buffer<T>& buffer, Index count) {
    std::vector<std::uintptr_t> list(count);
    for (Index item = 0; item < count; ++item)
      list[item] = reinterpret_cast<std::uintptr_t>(buffer.data() + item * (buffer.size() / count));
    list_ = {backend(), list};
  }
  T** data() const { return reinterpret_cast<T**>(list_.data()); }

 private:
  Buffer<std::uintptr_t> list_;
};

template <class T>
void time_vendor(benchmark::State& state, const std::string& operation, Index dim) {
  auto& card = dynamic_cast<gpu::Card&>(backend());
  const auto solver = card.libraries().solver<T>();
  const cublasHandle_t blas = card.libraries().blas<T>().handle;
  const DenseBatch<T> batch(dim);
  const int n = static_cast<int>(dim), count = static_cast<int>(batch.count);
  const Buffer<T> third(card, batch.given.size());
  const Buffer<T>& input = operation == "inv" ? batch.second : batch.first;
  const Addresses<T> matrices(input, count), results(batch.first, count), taus(batch.numbers, count);
  const Buffer<int> info(card, count), pivots(card, batch.count * dim);
  Scratch work(card);
  T* const values = batch.numbers.data();
  constexpr auto kVectors = CUSOLVER_EIG_MODE_VECTOR;
  constexpr auto kLower = CUBLAS_FILL_MODE_LOWER;
  int size = 0;
  syevjInfo_t syevj = nullptr;
  gesvdjInfo_t gesvdj = nullptr;
  gpu::check(HAARFLOW_FIND(solver, cusolverDnCreateSyevjInfo)(&syevj), "CreateSyevjInfo");
  gpu::check(HAARFLOW_FIND(solver, cusolverDnCreateGesvdjInfo)(&gesvdj), "CreateGesvdjInfo");
  const std::shared_ptr<syevjInfo> kept_syevj(syevj, HAARFLOW_FIND(solver, cusolverDnDestroySyevjInfo));
  const std::shared_ptr<gesvdjInfo> kept_gesvdj(gesvdj, HAARFLOW_FIND(solver, cusolverDnDestroyGesvdjInfo));

  std::function<void()> call;
  if (operation == "eigh") {
    gpu::check(HAARFLOW_FIND_FOR_T(solver, cusolverDn, syevjBatched_bufferSize)(
                   solver.handle, kVectors, kLower, n, input.data(), n, values, &size, syevj, count),
               "syevjBatched_bufferSize");
    call = [&, run = HAARFLOW_FIND_FOR_T(solver, cusolverDn, syevjBatched)] {
      gpu::check(run(solver.handle, kVectors, kLower, n, input.data(), n, values, work.take<T>(size), size, info.data(),
                     syevj, count),
                 "syevjBatched");
    };
  } else if (operation == "svd") {
    gpu::check(HAARFLOW_FIND_FOR_T(solver, cusolverDn, gesvdjBatched_bufferSize)(
                   solver.handle, kVectors, n, n, input.data(), n, values, batch.second.data(), n, third.data(), n,
                   &size, gesvdj, count),
               "gesvdjBatched_bufferSize");
    call = [&, run = HAARFLOW_FIND_FOR_T(solver, cusolverDn, gesvdjBatched)] {
      gpu::check(run(solver.handle, kVectors, n, n, input.data(), n, values, batch.second.data(), n, third.data(), n,
                     work.take<T>(size), size, info.data(), gesvdj, count),
                 "gesvdjBatched");
    };
  } else if (operation == "qr") {
    call = [&, run = HAARFLOW_FIND_FOR_T(blas, cublas, geqrfBatched)] {
      gpu::check(run(blas, n, n, matrices.data(), n, taus.data(), &size, count), "geqrfBatched");
    };
  } else if (operation == "inv") {
    call = [&, factor = HAARFLOW_FIND_FOR_T(blas, cublas, getrfBatched),
            invert = HAARFLOW_FIND_FOR_T(blas, cublas, getriBatched)] {
      gpu::check(factor(blas, n, matrices.data(), n, pivots.data(), info.data(), count), "getrfBatched");
      gpu::check(invert(blas, n, matrices.data(), n, pivots.data(), results.data(), n, info.data(), count),
                 "getriBatched");
    };
  } else {
    call = [&] {
      gpu::check(solver.potrf_batched(solver.handle, kLower, n, matrices.data(), n, info.data(), count),
                 "potrfBatched");
    };
  }

  const auto seconds = [&] {
    card.copy_in(input.data(), batch.values.data(), input.size() * Index{sizeof(T)});
    card.wait();
    return seconds_of([&] {
      call();
      card.wait();
    });
  };
  seconds();
  batch.check(operation);
  for ([[maybe_unused]] auto iteration : state) state.counters["items_per_second"] = count / seconds();
}

#undef HAARFLOW_FIND
#undef HAARFLOW_FIND_FOR_T

template <class T>
void add_vendor_calls() {
  for (const std::string operation : {"eigh", "svd", "qr", "inv", "cholesky"}) {
    for (const Index dim : kDenseDims) {
      if (operation == "svd" && dim > 32) continue;
      repeat(benchmark::RegisterBenchmark(DenseBatch<T>::name(operation, dim, "vendor").c_str(), time_vendor<T>,
                                          operation, dim));
    }
  }
}

}  // namespace

void add_vendor_dense() {
  add_vendor_calls<double>();
  add_vendor_calls<float>();
}

}  // namespace haarflow::benchmarks
