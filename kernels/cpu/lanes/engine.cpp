// The engine for small matrices, with one in each SIMD lane, and the kernels for large ones. Highway compiles this file
// once for each instruction set.
#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/lanes/engine.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/linalg/haar-inl.hpp"
#include "kernels/cpu/linalg/triangle-inl.hpp"
#include "kernels/cpu/verdict.hpp"
#include "kernels/cpu/whitening/spectra-inl.hpp"
#include "kernels/cpu/whitening/step-inl.hpp"
#include "kernels/cpu/whitening/strips/haar-inl.hpp"
#include "kernels/cpu/whitening/strips/step-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// A group's spare lanes repeat its last member, so that they hold harmless numbers.
template <class T>
class LaneEngine final : public Engine<T> {
 public:
  explicit LaneEngine(Index dim) : dim_(dim), size_(dim * dim), sampler_(dim), stepper_(dim), spectra_(dim) {}

  void haar(Group group, std::uint64_t seed, std::span<const StreamId> ids, T* out) override {
    sampler_.draw(group, seed, ids, workspace(q_, size_));
    if (std::ssize(ids) == kLanes) return write_entries(q_.data(), 1, members_of(out, size_, kLanes), 0, size_);
    for (Index lane = 0; lane < std::ssize(ids); ++lane) {
      for (Index i = 0; i < size_; ++i) out[lane * size_ + i] = q_[i].get(lane);
    }
  }

  void cholesky(const CholeskyArgs<T>& group) override {
    triangle_.resize(dim_);
    triangle_.gather(members_of(group.matrices.data, size_, group.count));
    triangle_.factor_in_place();
    for (Index lane = 0; lane < group.count; ++lane) {
      judge_factor(group, lane, [&](Index i) { return real(triangle_.at(i, i).get(lane)); });
    }
    if (group.factors.empty()) return;
    const Members<T> members = members_of(group.factors.data, size_, group.count);
    for (Index i = 0; i < dim_; ++i) {
      write_entries(triangle_.row(i), Triangle<T>::kSide, members, i * dim_, i + 1);
      for (T* member : members) std::fill_n(member + i * dim_ + i + 1, dim_ - 1 - i, T(0));
    }
  }

  void eigenvalues(const EigenvaluesArgs<T>& args, Index first, Index count) override {
    spectra_.eigenvalues(args, first, count);
  }
  void bounds(const BoundsPlan& plan, const double* spectra, std::span<const double> s, BlockBounds* out) override {
    spectra_.bounds(plan, spectra, s, out);
  }
  void bounds(const BoundsPlan& plan, Factors factors, std::span<const double> s, BlockBounds* out) override {
    spectra_.bounds(plan, factors, s, out);
  }

  void start(const SweepProblem<T>& problem, std::span<const Index> inputs, Factors factors) override {
    Index members[kLanes];
    for (Index lane = 0; lane < kLanes; ++lane) members[lane] = inputs[std::min(lane, std::ssize(inputs) - 1)];
    if (problem.spectra.empty()) {
      Members<const T> given;
      for (int lane = 0; lane < kLanes; ++lane) given[lane] = problem.factors.data + members[lane] * size_;
      return stepper_.start(factors, given);
    }
    const KeptFactors<T> kept(factors, dim_);
    for (Cell<T>* cell = kept.l[0].cells; cell != kept.z[1].end(); ++cell) store(zero<T>(), *cell);
    for (Index i = 0; i < dim_; ++i) {
      Cell<double> eigenvalue;
      for (int lane = 0; lane < kLanes; ++lane) eigenvalue.set(lane, problem.spectra.data[members[lane] * dim_ + i]);
      const Vec root = hn::Sqrt(load(eigenvalue));
      store(from_real<T>(root), diagonal(kept.l, i));
      store(from_real<T>(reciprocal(root)), diagonal(kept.z, dim_ - 1 - i));
    }
  }

  void flip(Factors factors, const double* signs) override {
    const KeptFactors<T> kept(factors, dim_);
    const auto* cells = reinterpret_cast<const Cell<double>*>(signs);
    kept.l[0].scale_rows(cells, 1);
    kept.l[1].scale_rows(cells + factors.split, 1);
    kept.z[0].scale_rows(cells + dim_ - 1, -1);
    kept.z[1].scale_rows(cells + factors.split - 1, -1);
  }

  void step(Factors factors, const GroupRotations<T>& rotations, Index passive, double* s) override {
    const std::span<const T* const> given = rotations.given;
    if (!given.empty() && std::ranges::count(given, given.front()) == std::ssize(given)) {
      return stepper_.step(factors, given.front(), passive, s);
    }
    Cell<T>* q = workspace(q_, size_);
    if (given.empty()) {
      sampler_.draw(rotations.group, rotations.seed, rotations.ids, q);
    } else {
      Members<const T> members;
      for (Index lane = 0; lane < kLanes; ++lane) members[lane] = given[std::min(lane, std::ssize(given) - 1)];
      read_entries<T>(members, 0, size_, [q](Index i, Number<T> entry) HWY_ATTR { store(entry, q[i]); });
    }
    stepper_.step(factors, q, passive, s);
  }

  void covariances(Factors factors, Index count, T* out) override {
    std::fill_n(out, count * size_, T(0));
    for (const KeptTriangle<T>& l : KeptFactors<T>(factors, dim_).l) {
      for (Index i = 0; i < l.n; ++i) {
        for (Index j = 0; j <= i; ++j) {
          Number<T> sum = zero<T>();
          for (Index k = 0; k <= j; ++k) sum = add_product<1, kConjugated>(sum, load(l.at(i, k)), load(l.at(j, k)));
          Cell<T> entry;
          store(i == j ? from_real<T>(real_part(sum)) : sum, entry);
          for (Index lane = 0; lane < count; ++lane) {
            out[lane * size_ + j * dim_ + i] = conj(entry.get(lane));
            out[lane * size_ + i * dim_ + j] = entry.get(lane);
          }
        }
      }
      if (l.n < dim_) out += l.n * (dim_ + 1);
    }
  }

 private:
  static Cell<T>& diagonal(const KeptTriangle<T> (&blocks)[2], Index i) {
    const Index split = blocks[0].n;
    return i < split ? blocks[0].at(i, i) : blocks[1].at(i - split, i - split);
  }

  Index dim_;
  Index size_;
  HaarSampler<T> sampler_;
  Stepper<T> stepper_;
  LaneSpectra<T> spectra_;
  Triangle<T> triangle_;
  Cells<T> q_;
};

template <class T>
class VectorStripKernels final : public StripKernels<T> {
 public:
  explicit VectorStripKernels(Index dim) : sampler_(dim), stepper_(dim) {}

  void haar(Group group, std::uint64_t seed, StreamId id, T* out) override { sampler_.draw(group, seed, id, out); }
  void multiply(Side side, const T* q, Index rows, const Triangles<T>& triangles) override {
    stepper_.multiply(side, q, rows, triangles);
  }
  void copy_product(Side side, blas::Matrix<T> g) override { stepper_.copy_product(side, g); }
  double factor(Side side, blas::Matrix<T> f, blas::Matrix<T> flipped) override {
    return stepper_.factor(side, f, flipped);
  }

 private:
  StripSampler<T> sampler_;
  StripStepper<T> stepper_;
};

template <class Interface, class Implementation>
std::unique_ptr<Interface> make(Index dim) {
  return std::make_unique<Implementation>(dim);
}

template <class T>
constexpr Makers<T> kMakers = {make<Engine<T>, LaneEngine<T>>, make<StripKernels<T>, VectorStripKernels<T>>};

const TileKernels* tile_kernels();                                                   // In flow/tiles.cpp.
const RowKernels* row_kernels();                                                     // In vi/rows.cpp.
LaneRunner lane_runner();                                                            // In linalg/lanes.cpp.
void reduce_layer(const ReducerShape&, const ReduceArgs&, Index, const LayerSums&);  // In whitening/reducer.cpp.

void normals(std::uint64_t seed, std::span<const StreamId> ids, Index blocks, double* out) {
  constexpr Index kAtOnce = 16 * kBlocks;
  Cell<Complex> pairs[kAtOnce];
  const Members<Complex> members = members_of(reinterpret_cast<Complex*>(out), blocks, std::ssize(ids));
  for (Index first = 0; first < blocks; first += kAtOnce) {
    const Index count = std::min(kAtOnce, blocks - first);
    draw_pairs(seed, counters_of(Purpose::kRotation, ids, first), count, pairs);
    write_entries(pairs, 1, members, first, count);
  }
}

double multiply_add(Index rounds, double one) {
  constexpr int kChains = 12;  // More than the latency times the ports of any core, and they fit 16 registers.
  const Vec unit = load(one);
  Vec counts[kChains];
  for (int chain = 0; chain < kChains; ++chain) counts[chain] = load(one * chain);  // Equal ones would be merged.
  for (Index round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Vec& count : counts) count = hn::MulAdd(count, unit, unit);
  }
  double sum = 0;
  for (int chain = 0; chain < kChains; ++chain)
    sum += hn::GetLane(hn::SumOfLanes(Tag(), counts[chain])) - chain * kLanes;
  return sum;
}

VectorCode vector_code() {
  constexpr bool kPortable = HWY_TARGET == HWY_EMU128 || HWY_TARGET == HWY_SCALAR;
  const char* name = HWY_TARGET == HWY_AVX3 ? "AVX512" : hwy::TargetName(HWY_TARGET);
  return {kPortable ? "portable" : name,
          kLanes,
          kTile<double>,
          {kMakers<double>, kMakers<Complex>},
          tile_kernels(),
          row_kernels(),
          lane_runner(),
          normals,
          multiply_add,
          reduce_layer};
}

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace haarflow::cpu {

HWY_EXPORT(vector_code);

std::vector<VectorCode> vector_codes() {
  if constexpr ((HWY_TARGETS & (HWY_TARGETS - 1)) == 0) return {HWY_STATIC_DISPATCH(vector_code)()};
  std::vector<VectorCode> codes;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::ChosenTarget choice;  // Our own, so that Highway's process-wide choice stays as it is.
    choice.Update(target);
    codes.push_back(HWY_DISPATCH_TABLE(vector_code)[choice.GetIndex()]());
  }
  return codes;
}

}  // namespace haarflow::cpu
#endif
