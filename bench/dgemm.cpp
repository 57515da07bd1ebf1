// The yardstick. Each thread multiplies its own matrices, so nothing waits: that is the most that OpenBLAS gives.
#include <algorithm>
#include <cmath>
#include <vector>

#include "bench/bench.hpp"
#include "kernels/api/blas.hpp"
#include "kernels/api/thread_pool.hpp"

namespace haarflow::bench {

double dgemm_rate() {
  constexpr Index kSide = 1536;
  constexpr int kTries = 3;
  ThreadPool pool(device().threads());
  std::vector<double> a(kSide * kSide);
  for (Index i = 0; i < kSide * kSide; ++i) a[i] = std::sin(i);
  std::vector<std::vector<double>> products(pool.size(), a);
  const auto matrix = blas::dense<const double>(a.data(), kSide, kSide);
  const auto multiply = [&](Index task, int /*worker*/) {
    blas::gemm(1, matrix, blas::Op::kPlain, matrix, blas::Op::kPlain, 0,
               blas::dense(products[task].data(), kSide, kSide));
  };
  double best = INFINITY;
  for (int i = 0; i < kTries; ++i) best = std::min(best, seconds_of([&] { pool.parallel_for(pool.size(), multiply); }));

  double corner = 0;
  for (Index k = 0; k < kSide; ++k) corner += matrix(kSide - 1, k) * matrix(k, kSide - 1);
  require(std::abs(products.back().back() - corner) < 1e-9, "DGEMM");
  return 2 * std::pow(kSide, 3) * pool.size() / best;
}

void count_steps(benchmark::State& state, std::int64_t dim, Group group, double steps, double seconds) {
  // The nominal cost of a step is that of the full factor form, whatever a back end executes.
  const double flop_rate = 1.83 * std::pow(dim, 3) * (group == Group::kUnitary ? 4 : 1) * steps / seconds;
  state.counters["steps_per_second"] = steps / seconds;
  state.counters["nominal_gflops"] = flop_rate / 1e9;
  if (device().backend() != "cpu") return;
  const double yardstick = dgemm_rate();
  state.counters["dgemm_gflops"] = yardstick / 1e9;
  state.counters["share_of_dgemm"] = flop_rate / yardstick;
}

}  // namespace haarflow::bench
