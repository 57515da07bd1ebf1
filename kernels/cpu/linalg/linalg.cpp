// The batched operations on the CPU. A thread takes a group from its checks to its outputs while that is in the cache.
#include "kernels/cpu/linalg/linalg.hpp"

#include <algorithm>
#include <bit>
#include <deque>

#include "kernels/common/linalg.hpp"
#include "kernels/common/proximal.hpp"
#include "kernels/cpu/linalg/projection.hpp"

namespace haarflow::cpu {
namespace {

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
void write_whitened(const Factored<T>& f, blas::Matrix<T> covariance, blas::Matrix<T> coupling) {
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

template <class T>
class Linalg final : public LinalgKernels<T> {
 public:
  Linalg(Backend& backend, int threads, KeptWorkers<T>& workers) : workers_(workers) {
    for (int worker = 0; worker < threads; ++worker) factors_.emplace_back(backend);
  }

  void cholesky(const Batch<T>& a, T* factors) override {
    for_each_group(a, [&](Engine<T>& engine, int /*worker*/, const Lanes& group) {
      group.factor(engine, factors + group.first * a.size(), nullptr);
      group.fill_nan(factors, a.size());
    });
  }

  void logdet(const Batch<T>& a, double* values) override {
    for_each_group(a, [&](Engine<T>& engine, int /*worker*/, const Lanes& group) {
      group.factor(engine, nullptr, values + group.first);
      group.fill_nan(values, 1);
    });
  }

  void schur_complement(const Batch<T>& a, Index active, T* complements) override {
    const auto good = [&](Index item, const Factored<T>& f) {
      write_complement(f, blas::dense(complements + item * active * active, active, active));
    };
    from_factors(a, active, good, [&](const Lanes& group) { group.fill_nan(complements, active * active); });
  }

  void whiten(const Batch<T>& a, Index active, T* covariances, T* couplings) override {
    const auto good = [&](Index item, const Factored<T>& f) {
      write_whitened(f, blas::dense(covariances + item * a.size(), a.dim, a.dim),
                     blas::dense(couplings + item * a.size(), a.dim, a.dim));
    };
    from_factors(a, active, good, [&](const Lanes& group) {
      group.fill_nan(covariances, a.size());
      group.fill_nan(couplings, a.size());
    });
  }

  void eigenvalues(const Batch<T>& a, double* values) override {
    for_each_group(a, [&](Engine<T>& engine, int /*worker*/, const Lanes& group) {
      const Batch<T>& own = group.items;
      engine.check_inputs(own.matrices, own.count, a.tolerance, own.status);
      engine.eigenvalues(
          {a.dim, own.count, {own.matrices, own.count * a.size()}, {values + group.first * a.dim, own.count * a.dim}},
          0, own.count);
      group.fill_nan(values, a.dim);
    });
  }

  void non_standardness(const Batch<T>& a, double* values) override {
    const auto good = [&](Index item, const Factored<T>& f) {
      double s = 0;
      for (Index i = 0; i < a.dim; ++i) s += f.non_standardness(i);
      values[item] = s;
    };
    from_factors(a, 0, good, [&](const Lanes& group) { group.fill_nan(values, 1); });
  }

 private:
  /// The items that one engine takes at once.
  struct Lanes {
    Batch<T> items;
    Index first;
    InputCheck input_check;

    /// Either output may be null.
    void factor(Engine<T>& engine, T* factors, double* log_det) const {
      double unwanted[kMaxWidth];
      const Index size = items.count * items.size();
      engine.cholesky({.dim = items.dim,
                       .count = items.count,
                       .matrices = {items.matrices, size},
                       .factors = {factors, factors != nullptr ? size : 0},
                       .log_det = {log_det != nullptr ? log_det : unwanted, items.count},
                       .status = {items.status, items.count}},
                      &input_check);
    }

    /// For its bad items, in an output of the whole batch.
    template <class Value>
    void fill_nan(Value* output, Index each) const {
      for (Index i = 0; i < items.count; ++i) {
        if (items.status[i] != kFactored) std::fill_n(output + (first + i) * each, each, not_a_number<Value>());
      }
    }
  };

  template <class Body>
  void for_each_group(const Batch<T>& a, const Body& body) {
    const auto one = [&](Engine<T>& engine, int worker, Index first, Index count) {
      body(engine, worker, Lanes{a.part(first, count), first, {a.tolerance, std::min(count, a.count - first - count)}});
    };
    workers_.of_size(a.dim).for_each_group(a.count, one, kTasksPerThread);
  }

  /// Calls good(item, factored) for each good item, and then finish(group).
  template <class Good, class Finish>
  void from_factors(const Batch<T>& a, Index active, const Good& good, const Finish& finish) {
    for_each_group(a, [&](Engine<T>& engine, int worker, const Lanes& group) {
      T* factors = factors_[worker].template take<T>(group.items.count * a.size());
      group.factor(engine, factors, nullptr);
      for (Index i = 0; i < group.items.count; ++i) {
        if (group.items.status[i] == kFactored)
          good(group.first + i, Factored<T>{group.items.matrix(i), factors + i * a.size(), a.dim, a.dim - active});
      }
      finish(group);
    });
  }

  KeptWorkers<T>& workers_;
  std::deque<Scratch> factors_;  ///< Of each worker's group.
};

/// The proximal step of one item, but for NaN if it is bad. Returns the status.
std::int32_t write_proximal(const double* matrix, Index dim, double gamma, double* result) {
  // Tests on bits vectorise. Only zeros have no bit but the sign, and x * 0 is a zero just for finite x.
  std::uint64_t non_finite = 0;
  std::uint64_t above = 0;
  for (Index i = 0; i < dim; ++i) {
    const double* __restrict__ row = matrix + i * dim;
    double* __restrict__ out = result + i * dim;
    for (Index j = 0; j < dim; ++j) {
      out[j] = row[j];
      non_finite |= std::bit_cast<std::uint64_t>(row[j] * 0);
    }
    for (Index j = i + 1; j < dim; ++j) above |= std::bit_cast<std::uint64_t>(row[j]);
    out[i] = proximal_diagonal(row[i], gamma);
  }
  if (non_finite << 1 != 0) return kNonFinite;
  return above << 1 != 0 ? kNotTriangular : kFactored;
}

class Projections final : public ProjectionKernels {
 public:
  explicit Projections(ThreadPool& pool) : pool_(pool) {}

  void clamp_singular_values(const Batch<double>& c, double floor, double* results) override {
    for_each_item(c, results, [&](const double* matrix, double* result, std::vector<double>& scratch) {
      std::copy_n(matrix, c.size(), result);
      return project(result, c.dim, floor, scratch) == Projected::kNotFinite ? kNonFinite : kFactored;
    });
  }

  void entropy_prox(const Batch<double>& c, double gamma, double* results) override {
    for_each_item(c, results, [&](const double* matrix, double* result, std::vector<double>& /*scratch*/) {
      return write_proximal(matrix, c.dim, gamma, result);
    });
  }

 private:
  /// `write` returns the item's status.
  template <class Write>
  void for_each_item(const Batch<double>& c, double* results, const Write& write) {
    const Index task_items = ceil_div(c.count, kTasksPerThread * pool_.size());
    pool_.parallel_for(ceil_div(c.count, task_items), [&](Index task, int /*worker*/) {
      std::vector<double> scratch;
      for (Index i = task * task_items; i < std::min(c.count, (task + 1) * task_items); ++i) {
        c.status[i] = write(c.matrix(i), results + i * c.size(), scratch);
        if (c.status[i] != kFactored) std::fill_n(results + i * c.size(), c.size(), kNaN);
      }
    });
  }

  ThreadPool& pool_;
};

}  // namespace

template <class T>
std::unique_ptr<LinalgKernels<T>> make_linalg(Backend& backend, int threads, KeptWorkers<T>& workers) {
  return std::make_unique<Linalg<T>>(backend, threads, workers);
}

template std::unique_ptr<LinalgKernels<double>> make_linalg(Backend&, int, KeptWorkers<double>&);
template std::unique_ptr<LinalgKernels<Complex>> make_linalg(Backend&, int, KeptWorkers<Complex>&);

std::unique_ptr<ProjectionKernels> make_projections(ThreadPool& pool) { return std::make_unique<Projections>(pool); }

}  // namespace haarflow::cpu
