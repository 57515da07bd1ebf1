// A group's eigenvalues and bounds: of given matrices, of given spectra, and of the factors that a sweep keeps.
#if defined(HAARFLOW_LANES_SPECTRA) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_SPECTRA
#undef HAARFLOW_LANES_SPECTRA
#else
#define HAARFLOW_LANES_SPECTRA
#endif

#include <algorithm>

#include "kernels/api/blas.hpp"
#include "kernels/cpu/linalg/hermitian-inl.hpp"
#include "kernels/cpu/whitening/bounds-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// The like-named functions of Engine. Spare lanes repeat the last member.
template <class T>
class LaneSpectra {
 public:
  explicit LaneSpectra(Index dim) : dim_(dim) {}

  void eigenvalues(const EigenvaluesArgs<T>& args, Index first, Index count) {
    const T* matrices[kLanes];
    for (Index lane = 0; lane < kLanes; ++lane) {
      matrices[lane] = args.matrices.data + (first + std::min(lane, count - 1)) * dim_ * dim_;
    }
    const Cell<double> units = matrix_.gather(matrices, dim_);
    rows_.resize(dim_);
    matrix_.tridiagonalize(rows_.data());
    diagonalize<1>({rows_.data()}, dim_);
    for (Index lane = 0; lane < count; ++lane) {
      double* out = args.values.data + (first + lane) * dim_;
      for (Index i = 0; i < dim_; ++i) out[i] = rows_[i].diagonal.get(lane) * units.get(lane);
      if (!std::isnan(units.get(lane))) std::sort(out, out + dim_);
    }
  }

  void bounds(const BoundsPlan& plan, const double* spectra, std::span<const double> s, BlockBounds* out) {
    Cell<double>* spectrum = workspace(spectrum_, 2 * dim_);
    for (Index lane = 0; lane < kLanes; ++lane) {
      const double* values = spectra + std::min(lane, std::ssize(s) - 1) * dim_;
      for (Index i = 0; i < dim_; ++i) spectrum[i].set(lane, values[i]);
    }
    const Cell<double> losses = in_lanes(s);
    if (!hn::AllFalse(Tag(), is_near(losses))) near_bounds(plan, losses, near_spectrum(spectrum, dim_), out);
    if (!hn::AllFalse(Tag(), is_far(losses))) far_bounds(plan, losses, spectrum, spectrum + dim_, out);
  }

  void bounds(const BoundsPlan& plan, Factors factors, std::span<const double> s, BlockBounds* out) {
    const KeptFactors<T> kept(factors, dim_);
    const Index n = std::max(kept.l[0].n, kept.l[1].n);
    rows_.assign(2 * n, {});  // The smaller block is filled up with rows that have already converged.
    TridiagonalRow* const blocks[2] = {rows_.data(), rows_.data() + n};
    for (const int block : {0, 1}) {
      matrix_.assign_correlations(kept.l[block]);
      matrix_.tridiagonalize(blocks[block]);
    }
    const Cell<double> losses = in_lanes(s);
    if (!hn::AllFalse(Tag(), is_near(losses))) {
      // Most steps of a sweep are here, and need only one eigenvalue.
      NearSpectrum near;
      symmetric_polynomials(rows_.data(), 2 * n, near.e);
      store(hn::Add(largest_eigenvalue(blocks, n, is_near(losses)), load(1.0)), near.largest);
      near_bounds(plan, losses, near, out);
    }
    if (hn::AllFalse(Tag(), is_far(losses))) return;
    diagonalize(blocks, n);
    Cell<double>* spectrum = workspace(spectrum_, 2 * dim_);
    take_spectrum(kept.l[0], blocks[0], s, spectrum);
    take_spectrum(kept.l[1], blocks[1], s, spectrum + kept.l[0].n);
    far_bounds(plan, losses, spectrum, spectrum + dim_, out);
  }

 private:
  static Cell<double> in_lanes(std::span<const double> s) {
    Cell<double> cell;
    for (Index lane = 0; lane < kLanes; ++lane) cell.set(lane, lane < std::ssize(s) ? s[lane] : kNaN);
    return cell;
  }

  /// The eigenvalues of L L* from those of L L* - I; or from L itself in a lane where the small ones were lost.
  void take_spectrum(const KeptTriangle<T> l, const TridiagonalRow* rows, std::span<const double> s,
                     Cell<double>* out) {
    Vec smallest = load(1.0);
    Vec largest = load(1.0);
    for (Index i = 0; i < l.n; ++i) {
      const Vec value = hn::Add(load(rows[i].diagonal), load(1.0));
      smallest = hn::Min(smallest, value);
      largest = hn::Max(largest, value);
      store(value, out[i]);
    }
    Cell<double> margin;
    store(hn::Sub(hn::Mul(smallest, load(kMaxEigenCondition)), largest), margin);
    for (Index lane = 0; lane < std::ssize(s); ++lane) {
      if (margin.get(lane) >= 0 || std::isnan(s[lane])) continue;
      dense_.resize(l.n * l.n);
      for (Index i = 0; i < l.n; ++i) {
        for (Index j = 0; j <= i; ++j) dense_[i * l.n + j] = l.at(i, j).get(lane);
      }
      const std::vector<double> values = blas::squared_singular_values(blas::dense(dense_.data(), l.n, l.n));
      for (Index i = 0; i < l.n; ++i) out[i].set(lane, values[i]);
    }
  }

  Index dim_;
  Hermitian<T> matrix_;
  std::vector<TridiagonalRow> rows_;
  Cells<double> spectrum_;  ///< And as much scratch.
  std::vector<T> dense_;
};

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
