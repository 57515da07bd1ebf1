#include "kernels/common/linalg.hpp"
#include "kernels/cuda/linalg/linalg.hpp"
#include "kernels/cuda/tile.cuh"

namespace haarflow::gpu {
namespace {

/// A batch with its Cholesky factors.
template <class T>
struct FactoredBatch : Batch<T> {
  const T* factors;
  Index active;

  __device__ Factored<T> item(Index index) const {
    return {this->matrix(index), factors + index * this->size(), this->dim, this->dim - active};
  }
};

// One block for each matrix. It settles the status; later kernels pass over a bad item. With `is_factored`, the status
// has the pivots already.
template <class T>
__global__ void status_kernel(Batch<T> args, bool is_factored) {
  const Index item = blockIdx.x;
  const T* matrix = args.matrix(item);
  std::int32_t status = is_factored ? args.status[item] : kFactored;
  MatrixFaults faults;
  for_each_entry(static_cast<int>(args.dim), [&](int i, int j, int /*at*/) {
    if (j <= i) faults.judge_entry(matrix, args.dim, i, j, args.tolerance);
  });
  if (__syncthreads_or(faults.asymmetric) != 0) status = kNotHermitian;
  if (__syncthreads_or(faults.non_finite) != 0) status = kNonFinite;
  if (threadIdx.x == 0) args.status[item] = status;
}

// One block for each matrix.
template <class Value>
__global__ void fill_nan_kernel(const std::int32_t* status, Value* output, Index each) {
  if (status[blockIdx.x] == kFactored) return;
  for (Index n = threadIdx.x; n < each; n += blockDim.x) output[blockIdx.x * each + n] = not_a_number<Value>();
}

// One block for each matrix, and a thread for each row. Thread 0 adds the rows' shares in order, as the CPU does.
template <class T>
__global__ void non_standardness_kernel(FactoredBatch<T> args, double* values) {
  const Index item = blockIdx.x;
  if (args.status[item] != kFactored) return;
  auto* shares = SharedArrays().take<double>(static_cast<int>(blockDim.x));
  const Factored<T> f = args.item(item);
  double s = 0;
  for (Index first = 0; first < f.dim; first += blockDim.x) {
    shares[threadIdx.x] = first + threadIdx.x < f.dim ? f.non_standardness(first + threadIdx.x) : 0;
    __syncthreads();
    for (unsigned k = 0; threadIdx.x == 0 && k < blockDim.x; ++k) s += shares[k];
    __syncthreads();
  }
  if (threadIdx.x == 0) values[item] = s;
}

// One thread for each row of a coupling.
template <class T>
__global__ void coupling_kernel(Index elements, FactoredBatch<T> args, T* couplings) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    if (args.status[n / args.dim] != kFactored) continue;
    const Factored<T> f = args.item(n / args.dim);
    f.begin_coupling(n % args.dim, couplings + n * args.dim);
    if (n % args.dim >= f.passive) f.finish_coupling(couplings + n * args.dim, 1);
  }
}

// One thread for each entry of a Schur complement, or with `couplings` of a whitened covariance. Those of the lower
// triangle work.
template <class T>
__global__ void hermitian_kernel(Index elements, FactoredBatch<T> args, const T* couplings, T* results) {
  const bool whitens = couplings != nullptr;
  const Index side = whitens ? args.dim : args.active;
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Entry at(n, side);
    if (at.col > at.row || args.status[at.item] != kFactored) continue;
    const Factored<T> f = args.item(at.item);
    const auto complement = [&](Index i, Index j) { return f.complement(i, j); };
    const T value = whitens ? f.whitened(at.row, at.col, couplings + at.item * side * side, complement)
                            : complement(f.passive + at.row, f.passive + at.col);
    results[(at.item * side + at.col) * side + at.row] = conj(value);
    results[n] = value;
  }
}

/// The sweep's Cholesky or eigenvalues, and then the kernels above.
template <class T>
class Linalg final : public LinalgKernels<T> {
 public:
  explicit Linalg(Card& card) : card_(card), factors_(card), log_det_(card) {}

  void cholesky(const Batch<T>& a, T* factors) override {
    factor(a, factors, log_det_.take<double>(a.count));
    fill_nan(a, factors, a.size());
  }

  void logdet(const Batch<T>& a, double* values) override {
    factor(a, nullptr, values);
    fill_nan(a, values, 1);
  }

  void schur_complement(const Batch<T>& a, Index active, T* complements) override {
    launch_elementwise(card_, hermitian_kernel<T>, a.count * active * active, with_factors(a, active), nullptr,
                       complements);
    fill_nan(a, complements, active * active);
  }

  void whiten(const Batch<T>& a, Index active, T* covariances, T* couplings) override {
    const FactoredBatch<T> factored = with_factors(a, active);
    launch_elementwise(card_, coupling_kernel<T>, a.count * a.dim, factored, couplings);
    launch_elementwise(card_, hermitian_kernel<T>, a.count * a.size(), factored, couplings, covariances);
    fill_nan(a, covariances, a.size());
    fill_nan(a, couplings, a.size());
  }

  void eigenvalues(const Batch<T>& a, double* values) override {
    card_.whitening<T>().eigenvalues({a.dim, a.count, {a.matrices, a.count * a.size()}, {values, a.count * a.dim}});
    launch(card_, status_kernel<T>, {a.count, threads_for_lines(a.dim)}, a, false);
    fill_nan(a, values, a.dim);
  }

  void non_standardness(const Batch<T>& a, double* values) override {
    const auto threads = static_cast<int>(std::min<Index>(round_up(a.dim, kWarp), kMaxThreads));
    launch(card_, non_standardness_kernel<T>, {a.count, threads, threads * Index{sizeof(double)}}, with_factors(a, 0),
           values);
    fill_nan(a, values, 1);
  }

 private:
  /// `factors` may be null.
  void factor(const Batch<T>& a, T* factors, double* log_det) {
    const Index size = a.count * a.size();
    card_.whitening<T>().cholesky({a.dim,
                                   a.count,
                                   {a.matrices, size},
                                   {factors, factors != nullptr ? size : 0},
                                   {log_det, a.count},
                                   {a.status, a.count}});
    launch(card_, status_kernel<T>, {a.count, threads_for_lines(a.dim)}, a, true);
  }

  FactoredBatch<T> with_factors(const Batch<T>& a, Index active) {
    T* factors = factors_.take<T>(a.count * a.size());
    factor(a, factors, log_det_.take<double>(a.count));
    return {a, factors, active};
  }

  template <class Value>
  void fill_nan(const Batch<T>& a, Value* output, Index each) {
    launch(card_, fill_nan_kernel<Value>, {a.count, each > kWarp ? threads_for_lines(a.dim) : kWarp}, a.status, output,
           each);
  }

  Card& card_;
  Scratch factors_;
  Scratch log_det_;
};

}  // namespace

template <class T>
std::unique_ptr<LinalgKernels<T>> make_linalg(Card& card) {
  return std::make_unique<Linalg<T>>(card);
}

template std::unique_ptr<LinalgKernels<double>> make_linalg(Card&);
template std::unique_ptr<LinalgKernels<Complex>> make_linalg(Card&);

}  // namespace haarflow::gpu
