// With Q L = F U, F lower triangular and U unitary, the rotated covariance is F F*. Then Σ_ap Σ_pp^-1 = F_ap F_pp^-1,
// and the Schur complement is F_aa F_aa*. No covariance is formed, so only the root of its condition number is lost.
#include "host/core/first_use.hpp"
#include "host/data/covariance.hpp"
#include "host/formats/zip.hpp"
#include "host/whitening/analysis.hpp"
#include "kernels/common/non_standardness.hpp"

namespace haarflow {
namespace {

template <class T>
std::vector<T> first_factor(const Inputs::Parts& input) {
  const Index size = input.dim * input.dim;
  if (!input.spectra.empty()) {
    std::vector<T> factor(size, T(0));
    for (Index i = 0; i < input.dim; ++i) factor[i * input.dim + i] = std::sqrt(input.spectra[i]);
    return factor;
  }
  if (const auto* same = std::get_if<std::vector<T>>(&input.factors)) return {same->begin(), same->begin() + size};
  const auto& reals = std::get<std::vector<double>>(input.factors);  // The plan has refused complex ones for a real T.
  return {reals.begin(), reals.begin() + size};
}

template <class T>
std::vector<T> product_of(const std::vector<T>& a, const std::vector<T>& b, Index dim) {
  std::vector<T> c(dim * dim);
  blas::gemm<T>(1, blas::dense(a.data(), dim, dim), blas::Op::kPlain, blas::dense(b.data(), dim, dim), blas::Op::kPlain,
                0, blas::dense(c.data(), dim, dim));
  return c;
}

/// Overwrites the lower triangle of A with F, where A L = F U.
template <class T>
void factor_product(blas::Matrix<T> a, const std::vector<T>& l) {
  blas::multiply_by_triangle(a, blas::dense(l.data(), a.rows, a.rows));
  std::vector<T> tau(a.rows);
  std::vector<T> work;
  blas::lq<T>(a, tau, work);
}

/// F_ap F_pp^-1.
template <class T>
std::vector<T> regression(blas::Matrix<T> f, Index passive) {
  if (passive == f.rows) return {};
  std::vector<T> inverse(passive * passive, T(0));
  std::vector<T> product((f.rows - passive) * passive);
  for (Index i = 0; i < passive; ++i) std::copy_n(&f(i, 0), i + 1, &inverse[i * passive]);
  for (Index i = passive; i < f.rows; ++i) std::copy_n(&f(i, 0), passive, &product[(i - passive) * passive]);
  const blas::Matrix<T> triangle = blas::dense(inverse.data(), passive, passive);
  if (!blas::invert_triangle(triangle)) std::ranges::fill(product, T(kNaN));
  blas::multiply_by_triangle(blas::dense(product.data(), f.rows - passive, passive), blas::read(triangle));
  return product;
}

template <class T>
std::vector<T> diagonal_matrix(std::span<const double> entries) {
  std::vector<T> matrix(entries.size() * entries.size(), T(0));
  for (std::size_t i = 0; i < entries.size(); ++i) matrix[i * entries.size() + i] = entries[i];
  return matrix;
}

double sum_of_logs(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0, [](double sum, double x) { return sum + std::log(x); });
}

/// x -> [[R, 0], [T, S_a]] x, after a rotation.
template <class T>
struct LinearCoupling {
  std::vector<double> diagonal;  ///< (dim): that of R, then that of S_a.
  std::vector<T> shear;          ///< (active, passive): T.
  double s = 0;                  ///< The non-Standardness that it leaves.
};

/// Takes the steps of one trajectory of input 0 again, on the host, where the sweep itself forms no coupling.
template <class T>
class BlockBuilder {
 public:
  /// The D x D matrices that it holds at once, with the back end's scratch memory for a rotation.
  static constexpr int kWorkMatrices = 9;

  BlockBuilder(Device::Parts& device, const SweepPlan& plan, Index rotation)
      : device_(device),
        plan_(plan),
        rotation_(rotation),
        dim_(plan.shape.dim),
        passive_(dim_ - plan.shape.active),
        drawn_(*device.backend, dim_ * dim_),
        factor_(first_factor<T>(plan.inputs.parts())) {}

  /// Finds the best candidate for the next block, as the sweep did, and returns its rotation.
  std::vector<T> choose() {
    const Index layer = std::ssize(chosen_);
    Index best = 0;
    double lowest = kNaN;
    for (Index candidate = 0; plan_.shape.best_of > 1 && candidate < plan_.shape.best_of; ++candidate) {
      std::vector<T> factor = factor_;
      if (const double s = couple(draw(layer, candidate), factor).s; is_better(s, lowest)) lowest = s, best = candidate;
    }
    chosen_.push_back(best);
    return rotation(layer);
  }

  /// (dim, dim): the rotation of block `layer`, from 0, which has been chosen.
  std::vector<T> rotation(Index layer) const { return draw(layer, chosen_[layer]); }

  /// The best coupling after the rotation `q`, which it also applies. Throws RuntimeFailure if it breaks down.
  LinearCoupling<T> step(std::span<const T> q) {
    LinearCoupling<T> coupling = couple(q, factor_);
    if (!is_finite(coupling.s)) fail_with("a block to export broke down; try another ⟨seed⟩, or add ⟨noise⟩");
    return coupling;
  }

  /// (dim, dim): [[R, 0], [T, S_a]] Q.
  std::vector<T> matrix(const LinearCoupling<T>& coupling, std::span<const T> q) const {
    std::vector<T> product(dim_ * dim_);
    for (Index i = 0; i < dim_ * dim_; ++i) product[i] = q[i] * coupling.diagonal[i / dim_];
    const Index active = dim_ - passive_;
    if (active == 0) return product;
    blas::gemm<T>(1, blas::dense(coupling.shear.data(), active, passive_), blas::Op::kPlain,
                  blas::dense(q.data(), passive_, dim_), blas::Op::kPlain, 1,
                  blas::dense(&product[passive_ * dim_], active, dim_));
    return product;
  }

  /// The S that a (dim, dim) matrix leaves of the covariance at the start.
  double s_after(std::vector<T> map) const {
    const blas::Matrix<T> f = blas::dense(map.data(), dim_, dim_);
    factor_product(f, first_factor<T>(plan_.inputs.parts()));
    std::vector<double> variances(dim_);
    for (Index i = 0; i < dim_; ++i) {
      for (Index j = 0; j <= i; ++j) variances[i] += abs2(f(i, j));
    }
    return given_variances(variances).s_diagonal + correlation_part(blas::read(f));
  }

 private:
  /// A rotation as the sweep drew it.
  std::vector<T> draw(Index layer, Index candidate) const {
    device_.backend->whitening<T>().haar({.group = plan_.shape.group_at(layer),
                                          .seed = candidate_seed(plan_.options.seed, candidate),
                                          .dim = dim_,
                                          .range = {.first_layer = layer, .first = rotation_},
                                          .count = 1,
                                          .rotations = drawn_.view(),
                                          .reflections = plan_.shape.reflections});
    return drawn_.read();
  }

  /// The best coupling after the rotation `q`, which it applies to `factor`.
  LinearCoupling<T> couple(std::span<const T> q, std::vector<T>& factor) const {
    std::vector<T> rotated(q.begin(), q.end());
    const blas::Matrix<T> f = blas::dense(rotated.data(), dim_, dim_);
    factor_product(f, factor);

    LinearCoupling<T> coupling = {.diagonal = std::vector<double>(dim_), .shear = regression(f, passive_)};
    std::ranges::fill(factor, T(0));
    for (Index i = 0; i < dim_; ++i) {
      const Index first = i < passive_ ? 0 : passive_;
      double variance = 0;
      for (Index j = first; j <= i; ++j) variance += abs2(f(i, j));
      const double scale = coupling.diagonal[i] = 1 / std::sqrt(variance);
      for (Index j = first; j <= i; ++j) factor[i * dim_ + j] = f(i, j) * scale;
      for (Index j = 0; j < first; ++j) {
        T& entry = coupling.shear[(i - passive_) * passive_ + j];
        entry = entry * -scale;
      }
    }
    coupling.s = correlation_part(blas::read(blas::dense(factor.data(), dim_, dim_)));
    return coupling;
  }

  Device::Parts& device_;
  const SweepPlan& plan_;
  Index rotation_;
  Index dim_;
  Index passive_;
  Buffer<T> drawn_;
  std::vector<T> factor_;      ///< (dim, dim): L, lower triangular, with Σ = L L*.
  std::vector<Index> chosen_;  ///< The candidate of each block so far.
};

template <class T>
class BlocksFile {
 public:
  BlocksFile(Device::Parts& device, const AnalysisPlan& plan, Index rotation, Index blocks, AtomicFile& file,
             const Monitor& monitor)
      : plan_(plan),
        monitor_(monitor),
        dim_(plan.inputs.dim()),
        blocks_(blocks),
        entries_(std::max<Index>(blocks, 1)),
        scale_(plan.scale()),
        builder_(device, plan.sweep, rotation),
        npz_(file) {}

  void write() {
    write_matrices();
    write_offsets();
    write_couplings();
    npz_.begin<T>("Q", {blocks_, dim_, dim_});
    for (Index layer = 0; layer < blocks_; ++layer) {
      report(monitor_, {"rotations written", layer, blocks_});
      npz_.append(builder_.rotation(layer));
    }
    std::vector<T> whitener = product_of(rest_, first_, dim_);
    npz_.add("whitener", {dim_, dim_}, whitener);
    write_front();
    npz_.finish();
    check_rounding(std::move(whitener));
  }

 private:
  void write_matrices() {
    rest_ = diagonal_matrix<T>(std::vector<double>(dim_, 1.0));
    first_ = blocks_ > 0 ? next_matrix() : rest_;
    for (Index i = 0; i < dim_ * dim_; ++i) first_[i] = first_[i] * scale_[i % dim_];
    npz_.begin<T>("matrix", {entries_, dim_, dim_});
    npz_.append(first_);
    while (std::ssize(couplings_) < blocks_) {
      const std::vector<T> matrix = next_matrix();
      npz_.append(matrix);
      rest_ = product_of(matrix, rest_, dim_);
    }
  }

  std::vector<T> next_matrix() {
    report(monitor_, {"blocks written", std::ssize(couplings_), blocks_});
    const std::vector<T> q = builder_.choose();
    couplings_.push_back(builder_.step(q));
    return builder_.matrix(couplings_.back(), q);
  }

  /// The first block centres the data, so the others have no offset.
  void write_offsets() {
    std::vector<T> offsets(entries_ * dim_, T(0));
    for (Index i = 0; i < dim_; ++i) {
      for (Index j = 0; j < dim_; ++j) offsets[i] -= first_[i * dim_ + j] * plan_.given().mean[j];
      // An entry of the matrix that overflowed shows here too, even where the mean is 0.
      if (!is_finite(offsets[i])) {
        reject("the first block to export is past the range of a double; give the data larger units");
      }
    }
    npz_.add("offset", {entries_, dim_}, offsets);
  }

  void write_couplings() {
    const Index active = plan_.sweep.shape.active;
    const Index passive = dim_ - active;
    npz_.begin<double>("R", {blocks_, passive, passive});
    for (const auto& each : couplings_) npz_.append(diagonal_matrix<double>(std::span(each.diagonal).first(passive)));
    npz_.begin<double>("S_a", {blocks_, active, active});
    for (const auto& each : couplings_) npz_.append(diagonal_matrix<double>(std::span(each.diagonal).last(active)));
    npz_.begin<T>("T", {blocks_, active, passive});
    for (const auto& each : couplings_) npz_.append(each.shear);

    std::vector<double> log_det(entries_);
    std::vector<double> s = plan_.sweep.inputs.parts().s;
    log_det[0] = sum_of_logs(scale_);
    for (Index layer = 0; layer < blocks_; ++layer) {
      log_det[layer] += sum_of_logs(couplings_[layer].diagonal);
      s.push_back(couplings_[layer].s);
    }
    npz_.add("log_det", {entries_}, log_det);
    npz_.add("s", {blocks_ + 1}, s);
  }

  /// What comes before the first rotation.
  void write_front() {
    const std::vector<Index>& columns = plan_.inputs.parts().columns;
    npz_.add("columns", {dim_}, columns.empty() ? indices_below(dim_) : columns);
    npz_.add("divisor", {}, std::vector{plan_.given().divisor});
    npz_.add("mean", {dim_}, plan_.given().mean);
    npz_.add("scale", {dim_}, scale_);
  }

  /// Measures the S that the whitener leaves, and adds estimates of two errors that this cannot see: that of the first
  /// product with a sample, whose terms are as large as the mean and which the later blocks magnify, and that of the
  /// covariance's own entries, which the whitener magnifies twice.
  void check_rounding(std::vector<T> whitener) const {
    constexpr double kEpsilon = 0x1p-52;
    const AsGiven& given = plan_.given();
    double sample_error = 0;
    double covariance_error = 0;
    for (Index i = 0; i < dim_; ++i) {
      double terms = 0;
      double gain = 0;
      for (Index j = 0; j < dim_; ++j) {
        const double deviation = given.deviations[j] * given.units[j];
        terms += abs2(first_[i * dim_ + j] * std::hypot(given.mean[j], deviation));
        gain += abs2(rest_[j * dim_ + i]);
        covariance_error += kEpsilon * abs2(whitener[i * dim_ + j] * deviation);
      }
      sample_error += abs2(kEpsilon) * terms * gain;
    }
    for (Index i = 0; i < dim_ * dim_; ++i) whitener[i] = whitener[i] / scale_[i % dim_];
    const double s = builder_.s_after(std::move(whitener)) + sample_error + abs2(covariance_error);
    if (s <= plan_.target) return;
    warn(monitor_,
         "the exported blocks may miss the target: with rounding, their S can be about {:.1e}; subtract a large mean "
         "from the data first, or raise ⟨target⟩",
         s);
  }

  const AnalysisPlan& plan_;
  const Monitor& monitor_;
  Index dim_;
  Index blocks_;
  Index entries_;  ///< Without a block, the ActNorm is an entry of its own.
  std::vector<double> scale_;
  BlockBuilder<T> builder_;
  NpzWriter npz_;
  std::vector<LinearCoupling<T>> couplings_;
  std::vector<T> first_;  ///< The first entry's matrix.
  std::vector<T> rest_;   ///< The product of the others.
};

}  // namespace

void write_blocks(Device& device, const AnalysisPlan& plan, Index rotation, Index blocks, AtomicFile& file,
                  const Monitor& monitor) {
  constexpr Index kMatrices = BlockBuilder<double>::kWorkMatrices + 4;
  const SweepShape& shape = plan.sweep.shape;
  const Index each = shape.active * (shape.dim - shape.active) + 2 * shape.dim;
  check_fits_in_memory(
      OutputLayout{{kMatrices * shape.dim * shape.dim + blocks * each}, plan.sweep.is_complex()}.bytes(),
      "the blocks to export", "give fewer columns, or leave out ⟨export⟩");
  if (plan.given().noise > 0) {
    warn(monitor, "the exported blocks whiten the data with ⟨noise⟩ {:g} added, and not the data alone",
         plan.given().noise);
  }
  if (plan.given().divisor != 1) {
    warn(monitor, "the exported blocks take the pixels divided by {:g}, as they were read, and not the bytes",
         plan.given().divisor);
  }
  Device::Parts& parts = device.parts();
  check_haar_kernels(parts, shape.group, shape.dim, monitor);
  if (plan.sweep.is_complex()) return BlocksFile<Complex>(parts, plan, rotation, blocks, file, monitor).write();
  BlocksFile<double>(parts, plan, rotation, blocks, file, monitor).write();
}

}  // namespace haarflow
