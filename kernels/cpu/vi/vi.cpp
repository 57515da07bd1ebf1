// A thread takes a member through all the steps of a call. If there are few members, the threads share the parts of
// their rows instead. The same numbers are added in the same order either way.
#include "kernels/cpu/vi/vi.hpp"

#include <algorithm>
#include <functional>

#include "kernels/common/vi/descent.hpp"
#include "kernels/cpu/flow/denormals.hpp"
#include "kernels/cpu/memory.hpp"
#include "kernels/cpu/vi/algebra.hpp"
#include "kernels/cpu/vi/rows.hpp"

namespace haarflow::cpu {
namespace {

using Descent = MemberDescent<ThreadAlgebra>;

constexpr Index kLargestSmall = 64;  // B and C then fit the first-level cache, or nearly.

/// A logistic model's signed rows, as RowBlock wants them.
class Rows {
 public:
  Rows(const Context& context, const ViProblem& problem)
      : kernels_(*context.code.vi),
        rows_(problem.rows()),
        dim_(problem.dim),
        parts_(rows_, dim_, kBlockRows, kMostRowParts) {
    if (rows_ == 0) return;
    const Index height = kPanelVectors * context.code.lanes;
    const Index padded = round_up(rows_, height);
    panels_ = aligned_array<double>(padded * dim_ + kStripColumns * height);
    std::fill_n(&panels_[padded * dim_], kStripColumns * height, 0);
    context.pool.parallel_for(parts_.count, [&](Index part, int /*worker*/) {
      for (Index i = part * parts_.length; i < std::min((part + 1) * parts_.length, padded); ++i) {
        double* row = &panels_[i / height * height * dim_ + i % height];
        for (Index k = 0; k < dim_; ++k)
          row[k * height] = i < rows_ ? -problem.response[i] * problem.design[i * dim_ + k] : 0;
      }
    });
  }

  Index parts() const { return parts_.count; }

  /// Makes RowBlock::strips. They keep their zeros from call to call.
  void pack(ViMember member, std::vector<double>& strips) const {
    strips.resize(round_up(dim_ + 1, kStripColumns) * dim_);
    const double* l = member.triangle();
    for (Index c = 0; c <= dim_; ++c) {
      double* to = &strips[c / kStripColumns * kStripColumns * dim_ + c % kStripColumns];
      if (c == 0) {
        for (Index k = 0; k < dim_; ++k) to[k * kStripColumns] = member.mean()[k];
      } else {
        for (Index k = c - 1; k < dim_; ++k) to[k * kStripColumns] = l[k * dim_ + c - 1];
      }
    }
  }

  /// Overwrites the RowSums.
  void sum(Index part, const std::vector<double>& strips, bool with_softplus, double* sums) const {
    const FlushDenormals flush;  // Rows far in a tail have such weights.
    std::fill_n(sums, RowSums::size(dim_), 0);
    const Index end = std::min((part + 1) * parts_.length, rows_);
    for (Index first = part * parts_.length; first < end; first += kBlockRows) {
      const RowBlock block = {dim_, std::min(kBlockRows, end - first), &panels_[first * dim_], strips.data()};
      kernels_.add(rule_, block, with_softplus, sums);
    }
  }

 private:
  const RowKernels& kernels_;
  Index rows_, dim_;
  RowParts parts_;
  Quadrature rule_ = make_quadrature();
  AlignedArray<double> panels_;
};

class Batch final : public ViBatch {
 public:
  Batch(Backend& backend, const Context& context, const ViProblem& problem)
      : ViBatch(backend, problem),
        pool_(context.pool),
        dim_(problem.dim),
        small_(dim_ <= kLargestSmall && !context.force_blas ? context.code.vi : nullptr),
        rows_(context, problem),
        workspaces_(pool_.size()) {}

  void advance(Index steps) override {
    repeat(steps, false, [](const Descent& descent, RowSums sums, Index /*index*/) {
      descent.move(sums);
      descent.settle();
    });
  }

 private:
  struct Workspace {
    std::vector<double> work, strips, sums;
  };

  void settle() override {
    pool_.parallel_for(count(), [&](Index index, int worker) { descent(index, worker).settle(); });
  }

  void evaluate_into(double* objectives) override {
    std::fill_n(objectives, count(), kNaN);
    repeat(1, true,
           [&](const Descent& descent, RowSums sums, Index index) { objectives[index] = descent.evaluate(sums); });
  }

  ViMember member(Index index) const { return {members(), dim_, index}; }
  Descent descent(Index index, int worker) {
    return {{dim_, workspaces_[worker].work, small_}, model(), member(index)};
  }

  RowSums sum_all_rows(Index index, bool with_softplus, Workspace& workspace) const {
    if (rows_.parts() == 0) return {};
    const Index size = RowSums::size(dim_);
    workspace.sums.resize(2 * size);
    double* total = workspace.sums.data();
    rows_.pack(member(index), workspace.strips);
    rows_.sum(0, workspace.strips, with_softplus, total);
    for (Index part = 1; part < rows_.parts(); ++part) {
      rows_.sum(part, workspace.strips, with_softplus, total + size);
      std::transform(total, total + size, total + size, total, std::plus());
    }
    return {total, 1};
  }

  /// This many times, sums the rows for each member that has not failed, and hands them to `use`.
  template <class Use>
  void repeat(Index times, bool with_softplus, const Use& use) {
    constexpr Index kBalancingMembers = 4;  // For each thread.
    const Index parts = rows_.parts();
    if (parts <= 1 || pool_.size() == 1 || count() >= kBalancingMembers * pool_.size()) {
      return pool_.parallel_for(count(), [&](Index index, int worker) {
        for (Index time = 0; time < times && !member(index).failed(); ++time) {
          use(descent(index, worker), sum_all_rows(index, with_softplus, workspaces_[worker]), index);
        }
      });
    }
    const Index size = RowSums::size(dim_);
    shared_sums_.resize(count() * parts * size);
    for (Index time = 0; time < times; ++time) {
      pool_.parallel_for(count() * parts, [&](Index task, int worker) {
        const Index part = task / count();  // Members that follow each other find the part in the cache.
        const Index index = task % count();
        if (member(index).failed()) return;
        rows_.pack(member(index), workspaces_[worker].strips);
        rows_.sum(part, workspaces_[worker].strips, with_softplus, &shared_sums_[(index * parts + part) * size]);
      });
      pool_.parallel_for(count(), [&](Index index, int worker) {
        if (!member(index).failed()) use(descent(index, worker), {&shared_sums_[index * parts * size], parts}, index);
      });
    }
  }

  ThreadPool& pool_;
  Index dim_;
  const RowKernels* small_;
  Rows rows_;
  std::vector<Workspace> workspaces_;
  std::vector<double> shared_sums_;  ///< (members, parts, RowSums::size).
};

}  // namespace

std::unique_ptr<ViBatch> make_vi(Backend& backend, const Context& context, const ViProblem& problem) {
  return std::make_unique<Batch>(backend, context, problem);
}

}  // namespace haarflow::cpu
