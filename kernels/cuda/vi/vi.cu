// A step of a logistic model is two launches. A linear one takes all the steps of a call in one.
#include "kernels/cuda/vi/vi.hpp"

#include "kernels/common/vi/descent.hpp"
#include "kernels/cuda/vi/algebra.cuh"
#include "kernels/cuda/vi/row_sums.cuh"

namespace haarflow::gpu {
namespace {

// One thread for each entry: z = -y x, in place and transposed.
__global__ void sign_rows_kernel(Index elements, Index dim, const double* response, double* by_row, double* by_column) {
  for (Index at = first_element(); at < elements; at += element_step()) {
    const Index row = at / dim;
    by_row[at] *= -response[row];
    by_column[at % dim * (elements / dim) + row] = by_row[at];
  }
}

// One block for each part and member. Neighbouring blocks read the same rows.
template <bool kWithSoftplus>
__global__ void row_sums_kernel(Quadrature rule, rows::Table table, int dim, double* members, Index count,
                                double* sums) {
  const Index part = blockIdx.x / count;
  const Index index = blockIdx.x % count;
  const ViMember member(members, dim, index);
  if (member.failed()) return;
  rows::sum_part<kWithSoftplus>(rule, table, part, member, dim,
                                sums + (index * table.parts.count + part) * RowSums::size(dim));
}

enum class Task { kSettle, kStep, kEvaluate };

// One block for each member.
__global__ void descent_kernel(Task task, Index times, ViModel model, double* members, RowSums sums,
                               double* objectives) {
  const ViMember member(members, model.dim, blockIdx.x);
  const MemberDescent<BlockAlgebra> descent({model.dim}, model, member);
  sums.values += blockIdx.x * sums.parts * RowSums::size(model.dim);
  if (task == Task::kEvaluate) {
    const double objective = member.failed() ? kNaN : descent.evaluate(sums);
    if (threadIdx.x == 0) objectives[blockIdx.x] = objective;
    return;
  }
  for (Index time = 0; time < times && !member.failed(); ++time) {
    if (task == Task::kStep) descent.move(sums);
    descent.settle();
  }
}

class Batch final : public ViBatch {
 public:
  Batch(Card& card, const ViProblem& problem)
      : ViBatch(card, problem),
        card_(card),
        by_row_(card, problem.design),
        by_column_(card, std::ssize(problem.design)),
        table_{problem.rows(), by_row_.data(), by_column_.data(),
               RowParts(problem.rows(), problem.dim, rows::kThreads, kMostRowParts)},
        sums_(card, problem.capacity * table_.parts.count * RowSums::size(problem.dim)) {
    const Buffer<double> response(card, problem.response);
    launch_elementwise(card, sign_rows_kernel, by_row_.size(), problem.dim, response.data(), by_row_.data(),
                       by_column_.data());
  }

  void advance(Index steps) override {
    if (table_.rows == 0) return run(Task::kStep, steps);
    for (Index step = 0; step < steps; ++step) {
      sum_rows<false>();
      run(Task::kStep);
    }
  }

 private:
  void settle() override { run(Task::kSettle); }

  void evaluate_into(double* objectives) override {
    sum_rows<true>();
    run(Task::kEvaluate, 1, objectives);
  }

  template <bool kWithSoftplus>
  void sum_rows() {
    launch(card_, row_sums_kernel<kWithSoftplus>, {count() * table_.parts.count, rows::kThreads, rows::kSharedBytes},
           rule_, table_, model().dim, members(), count(), sums_.data());
  }

  void run(Task task, Index times = 1, double* objectives = nullptr) {
    const auto threads =
        static_cast<int>(std::min<Index>(round_up(Index{model().dim} * model().dim, kWarp), kMaxThreads));
    launch(card_, descent_kernel, {count(), threads}, task, times, model(), members(),
           {sums_.data(), table_.parts.count}, objectives);
  }

  Card& card_;
  Quadrature rule_ = make_quadrature();
  Buffer<double> by_row_, by_column_;
  rows::Table table_;
  Buffer<double> sums_;  ///< (members, parts, RowSums::size).
};

}  // namespace

std::unique_ptr<ViBatch> make_vi(Card& card, const ViProblem& problem) {
  return std::make_unique<Batch>(card, problem);
}

}  // namespace haarflow::gpu
