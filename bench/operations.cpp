// The batched operations of the seam, on the device's own memory: haar/O48, cholesky/U16, eigenvalues/O128 and so on.
#include <cmath>

#include "bench/bench.hpp"
#include "bench/rotated.hpp"
#include "host/core/device.hpp"
#include "kernels/api/buffer.hpp"
#include "tests/reference/whitening.hpp"

namespace haarflow::benchmarks {
namespace {

template <class T>
constexpr Group kGroup = kIsComplex<T> ? Group::kUnitary : Group::kOrthogonal;

/// Enough matrices to fill the device: fewer where a card takes them one by one.
template <class T>
Index batch_size(Index dim) {
  const Index bytes = on_card() ? Index{dim <= 64 ? 256 : 16} << 20 : (Index{16} << 20) * device().threads();
  return ceil_div(bytes, dim * dim * Index{sizeof(T)});
}

template <class T>
HaarArgs<T> haar_args(Index dim, const Buffer<T>& out) {
  const Index count = out.size() / (dim * dim);
  return {.group = kGroup<T>, .dim = dim, .range = {.per_layer = count}, .count = count, .rotations = out.view()};
}

std::vector<double> test_spectrum(Index dim) {
  std::vector<double> spectrum(dim);
  for (Index i = 0; i < dim; ++i) spectrum[i] = std::pow(20, static_cast<double>(i) / static_cast<double>(dim));
  return spectrum;
}

/// A batch with that spectrum, in which up to 16 different matrices repeat.
template <class T>
Buffer<T> test_matrices(Index dim) {
  const Index count = batch_size<T>(dim);
  const Buffer<T> drawn(backend(), std::min<Index>(count, 16) * dim * dim);
  backend().whitening<T>().haar(haar_args(dim, drawn));
  std::vector<T> matrices = drawn.read();
  for (T* q = matrices.data(); q != matrices.data() + drawn.size(); q += dim * dim)
    std::ranges::copy(rotated(test_spectrum(dim), q), q);
  matrices.resize(count * dim * dim);
  for (Index i = drawn.size(); i < std::ssize(matrices); ++i) matrices[i] = matrices[i - drawn.size()];
  return {backend(), matrices};
}

/// Runs `queue` once, lets `check` look at the result, and times it.
template <class Queue, class Check>
void check_and_time(benchmark::State& state, Index count, const Queue& queue, const Check& check) {
  queue();
  check();
  time_items(state, count, [&] {
    queue();
    backend().wait();
  });
}

template <class T>
void haar_of(benchmark::State& state, Index dim) {
  const Buffer<T> out(backend(), batch_size<T>(dim) * dim * dim);
  const HaarArgs<T> args = haar_args(dim, out);
  check_and_time(
      state, args.count, [&] { backend().whitening<T>().haar(args); },
      [&] {
        const std::vector<T> drawn = out.read();
        const T* last = drawn.data() + out.size() - dim * dim;
        if (dim <= 128) {  // The reference's plain loops would take long beyond.
          std::vector<T> expected;
          reference::haar(args.group, 0, args.range.id(args.count - 1), dim).append_to(expected);
          for (Index i = 0; i < dim * dim; ++i) require(abs2(last[i] - expected[i]) < 1e-22, "the last rotation");
        }
        const std::vector<T> product = rotated(std::vector(dim, 1.0), last);
        for (Index i = 0; i < dim * dim; ++i) require(abs2(product[i] - T(i % (dim + 1) == 0)) < 1e-26, "Q Q* = I");
      });
}

template <class T>
void cholesky_of(benchmark::State& state, Index dim) {
  const Index count = batch_size<T>(dim);
  const Buffer<T> matrices = test_matrices<T>(dim);
  const Buffer<T> factors(backend(), matrices.size());
  const Buffer<double> log_det(backend(), count);
  const Buffer<std::int32_t> status(backend(), count);
  const CholeskyArgs<T> args{dim, count, matrices.view(), factors.view(), log_det.view(), status.view()};
  check_and_time(
      state, count, [&] { backend().whitening<T>().cholesky(args); },
      [&] {
        const double expected = std::log(20) * static_cast<double>(dim - 1) / 2;
        for (const double value : log_det.read()) require(std::abs(value / expected - 1) < 1e-12, "a log-determinant");
      });
}

template <class T>
void eigenvalues_of(benchmark::State& state, Index dim) {
  const Index count = batch_size<T>(dim);
  const Buffer<T> matrices = test_matrices<T>(dim);
  const Buffer<double> values(backend(), count * dim);
  const EigenvaluesArgs<T> args{dim, count, matrices.view(), values.view()};
  check_and_time(
      state, count, [&] { backend().whitening<T>().eigenvalues(args); },
      [&] {
        const std::vector<double> spectrum = test_spectrum(dim);
        for (Index i = 0; const double value : values.read())
          require(std::abs(value - spectrum[i++ % dim]) < 1e-11, "an eigenvalue");
      });
}

template <class T>
void add_all() {
  for (const auto& [name, time] :
       {std::pair{"haar/", &haar_of<T>}, {"cholesky/", &cholesky_of<T>}, {"eigenvalues/", &eigenvalues_of<T>}}) {
    for (const Index dim : {8, 16, 32, 48, 64, 128, 784}) {
      repeat(benchmark::RegisterBenchmark((name + case_name(dim, kGroup<T>)).c_str(), time, dim));
    }
  }
}

}  // namespace

void add_operations() {
  add_all<double>();
  add_all<Complex>();
}

}  // namespace haarflow::benchmarks
