// The batched operations on the CPU. A thread takes a group from its screen to its outputs while that is in the cache.
#include "kernels/cpu/batched.hpp"

#include <algorithm>
#include <bit>
#include <deque>

#include "kernels/common/batched.hpp"
#include "kernels/common/proximal.hpp"
#include "kernels/cpu/projection.hpp"

namespace haarflow::cpu {
namespace {

constexpr Index kChunkBytesPerThread = Index{48} << 20;

/// Few and long, so that two threads seldom fault on one huge page of a fresh output: each would clear its own copy.
constexpr Index kTasksPerThread = 8;

/// A larger block is worth a call of BLAS.
constexpr Index kLargestPlainBlock = 32;

/// Sets each entry of the lower triangle to entry(i, j), and mirrors it.
template <class T, class Entry>
void fill_hermitian(blas::Matrix<T> out, const Entry& entry) {
  for (Index i = 0; i < out.rows; ++i) {
    for (Index j = 0; j <= i; ++j) {
      const T value = entry(i, j);
      out(j, i) = conj(value);
      out(i, j) = value;
    }
  }
}

template <class T>
void write_complement(const Factored<T>& f, blas::Matrix<T> out) {
  if (out.rows <= kLargestPlainBlock) {
    return fill_hermitian(out, [&](Index i, Index j) { return f.complement(f.passive + i, f.passive + j); });
  }
  blas::gram(blas::dense(f.l, f.dim, f.dim).block(f.passive, f.passive, out.rows, out.rows), blas::Op::kPlain, 0, out);
  fill_hermitian(out, out);
}

template <class T>
void whiten(const Factored<T>& f, blas::Matrix<T> covariance, blas::Matrix<T> coupling) {
  const Index active = f.dim - f.passive;
  for (Index i = 0; i < f.dim; ++i) f.begin_coupling(i, &coupling(i, 0));
  write_complement(f, covariance.block(f.passive, f.passive, active, active));
  fill_hermitian(covariance, [&](Index i, Index j) { return f.whitened(i, j, coupling.data, covariance); });
  if (f.passive <= kLargestPlainBlock) {
    f.finish_coupling(&coupling(f.passive, 0), active);
  } else {
    blas::divide_by_triangle(coupling.block(f.passive, 0, active, f.passive),
                             blas::dense(f.l, f.dim, f.dim).block(0, 0, f.passive, f.passive));
  }
}

/// The outputs of one good item, from its factor.
template <class T>
void derive(const BatchArgs<T>& item, const T* factor) {
  const Factored<T> f{item.matrices, factor, item.dim, item.dim - item.active};
  if (item.operation == BatchOperation::kSchurComplement) {
    write_complement(f, blas::dense(item.results, item.active, item.active));
  } else if (item.operation == BatchOperation::kWhiten) {
    whiten(f, blas::dense(item.results, f.dim, f.dim), blas::dense(item.couplings, f.dim, f.dim));
  } else {
    double s = 0;
    for (Index i = 0; i < f.dim; ++i) s += f.non_standardness(i);
    *item.values = s;
  }
}

template <class T>
void spoil(const BatchArgs<T>& item) {
  std::fill_n(item.results, item.result_size(), not_a_number<T>());
  std::fill_n(item.couplings, item.coupling_size(), not_a_number<T>());
  std::fill_n(item.values, item.value_size(), kNaN);
}

template <class T>
void run_group(Engine<T>& engine, const BatchArgs<T>& group, const Screen& screen, Scratch& scratch) {
  const Index size = group.dim * group.dim;
  const View<const T> matrices{group.matrices, group.count * size};
  T* factors = group.derives_from_factors() ? scratch.take<T>(matrices.size) : group.results;
  if (group.operation == BatchOperation::kEigenvalues) {
    engine.screen(group.matrices, group.count, screen.tolerance, group.status);
    engine.eigenvalues({group.dim, group.count, matrices, {group.values, group.count * group.dim}}, 0, group.count);
  } else {
    double unwanted[kMaxWidth];
    const bool only_log_det = group.operation == BatchOperation::kLogDet;
    engine.cholesky({.dim = group.dim,
                     .count = group.count,
                     .matrices = matrices,
                     .factors = {factors, only_log_det ? 0 : matrices.size},
                     .log_det = {only_log_det ? group.values : unwanted, group.count},
                     .status = {group.status, group.count}},
                    &screen);
  }
  for (Index i = 0; i < group.count; ++i) {
    if (group.status[i] != kFactored) {
      spoil(group.part(i, 1));
    } else if (group.derives_from_factors()) {
      derive(group.part(i, 1), factors + i * size);
    }
  }
}

/// The proximal step of one item, but for NaN if it is bad. Returns the status.
std::int32_t write_proximal(const BatchArgs<double>& item) {
  // Tests on bits vectorise. Only zeros have no bit but the sign, and x * 0 is a zero just for finite x.
  std::uint64_t non_finite = 0;
  std::uint64_t above = 0;
  for (Index i = 0; i < item.dim; ++i) {
    const double* __restrict__ row = item.matrices + i * item.dim;
    double* __restrict__ out = item.results + i * item.dim;
    for (Index j = 0; j < item.dim; ++j) {
      out[j] = row[j];
      non_finite |= std::bit_cast<std::uint64_t>(row[j] * 0);
    }
    for (Index j = i + 1; j < item.dim; ++j) above |= std::bit_cast<std::uint64_t>(row[j]);
    out[i] = proximal_diagonal(row[i], item.parameter);
  }
  if (non_finite << 1 != 0) return kNonFinite;
  return above << 1 != 0 ? kNotTriangular : kFactored;
}

std::int32_t write_projection(const BatchArgs<double>& item, std::vector<double>& scratch) {
  std::copy_n(item.matrices, item.dim * item.dim, item.results);
  return project(item.results, item.dim, item.parameter, scratch) == Projected::kNotFinite ? kNonFinite : kFactored;
}

void run_steps(ThreadPool& pool, const BatchArgs<double>& args) {
  const Index task_items = ceil_div(args.count, kTasksPerThread * pool.size());
  pool.parallel_for(ceil_div(args.count, task_items), [&](Index task, int /*worker*/) {
    std::vector<double> scratch;
    for (Index i = task * task_items; i < std::min(args.count, (task + 1) * task_items); ++i) {
      const BatchArgs<double> item = args.part(i, 1);
      *item.status =
          args.operation == BatchOperation::kEntropyProx ? write_proximal(item) : write_projection(item, scratch);
      if (*item.status != kFactored) spoil(item);
    }
  });
}

class Batched final : public BatchedKernels {
 public:
  Batched(Backend& backend, const Context& context, KeptWorkers<double>& real, KeptWorkers<Complex>& complex)
      : BatchedKernels(backend, kChunkBytesPerThread * context.pool.size()),
        pool_(context.pool),
        real_(real),
        complex_(complex) {
    for (int worker = 0; worker < context.pool.size(); ++worker) factors_.emplace_back(backend);
  }

  void run(const BatchArgs<double>& args) override {
    if (args.is_step()) return run_steps(pool_, args);
    run(real_.of_size(args.dim), args);
  }
  void run(const BatchArgs<Complex>& args) override { run(complex_.of_size(args.dim), args); }

  bool shares_host_memory() const override { return true; }
  std::string owner(const void* /*address*/) const override { return "cpu"; }
  void follow(void* /*stream*/) override { refuse(); }
  void precede(void* /*stream*/) override { refuse(); }
  std::shared_ptr<void> allocate_shared(Index /*bytes*/) override { refuse(); }

 private:
  [[noreturn]] static void refuse() {
    throw InvalidArgument("the Device is the CPU, which has no device memory; make one with the back end \"cuda\"");
  }

  template <class T>
  void run(Workers<T>& workers, const BatchArgs<T>& args) {
    const auto body = [&](Engine<T>& engine, int worker, Index first, Index count) {
      const Screen screen{args.tolerance, std::min(count, args.count - first - count)};
      run_group(engine, args.part(first, count), screen, factors_[worker]);
    };
    workers.for_each_group(args.count, body, kTasksPerThread);
  }

  ThreadPool& pool_;
  KeptWorkers<double>& real_;
  KeptWorkers<Complex>& complex_;
  std::deque<Scratch> factors_;  ///< Of each worker's group.
};

}  // namespace

std::unique_ptr<BatchedKernels> make_batched(Backend& backend, const Context& context, KeptWorkers<double>& real,
                                             KeptWorkers<Complex>& complex) {
  return std::make_unique<Batched>(backend, context, real, complex);
}

}  // namespace haarflow::cpu
