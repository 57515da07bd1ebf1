#include "kernels/api/vi.hpp"

#include <algorithm>

namespace haarflow {
namespace {

constexpr Index kDouble = sizeof(double);

}  // namespace

double ViProblem::data_bytes() const {
  constexpr Index kPadding = 1024;  // Rows that fill the last block, and a thread's packed factor.
  // A card keeps the rows in two layouts.
  return static_cast<double>(kDouble * (2 * (rows() + kPadding) * dim + dim * dim));
}

double ViProblem::member_bytes() const {
  const Index parts = RowParts(rows(), dim, 1, kMostRowParts).count;
  return static_cast<double>(kDouble * (ViMember::size(dim) + (parts + 2) * RowSums::size(dim)));
}

ViBatch::ViBatch(Backend& backend, const ViProblem& problem)
    : backend_(backend),
      precision_(backend, problem.precision),
      target_(backend, problem.target),
      members_(backend, problem.capacity * ViMember::size(problem.dim)),
      objectives_(backend, problem.capacity),
      model_{.dim = static_cast<int>(problem.dim),
             .smoothness = problem.smoothness,
             .constant = problem.constant,
             .precision = precision_.data(),
             .target = target_.data()} {}

void ViBatch::start(std::span<const ViPoint> points) {
  const Index dim = model_.dim;
  count_ = std::ssize(points);
  std::vector<double> staged(ViMember::start_size(dim));
  const ViMember member(staged.data(), dim, 0);
  for (Index index = 0; index < count_; ++index) {
    member.set_method(points[index].method);
    std::ranges::copy(points[index].mean, member.mean());
    std::ranges::copy(points[index].factor, member.factor());
    backend_.copy_in(members() + index * ViMember::size(dim), staged.data(), kDouble * std::ssize(staged));
    backend_.wait();
  }
  settle();
}

std::vector<double> ViBatch::evaluate() {
  evaluate_into(objectives_.data());
  std::vector<double> objectives(count_);
  objectives_.read(objectives);
  return objectives;
}

ViState ViBatch::read(Index member) const {
  const Index dim = model_.dim;
  std::vector<double> staged(ViMember::result_size(dim));
  backend_.copy_out(staged.data(), members() + member * ViMember::size(dim), kDouble * std::ssize(staged));
  backend_.wait();
  const ViMember found(staged.data(), dim, 0);
  const auto copy = [](const double* values, Index size) { return std::vector<double>(values, values + size); };
  return {ViPoint{found.method(), copy(found.mean(), dim), copy(found.factor(), dim * dim)}, found.energy(),
          copy(found.gradient(), dim), copy(found.curvature(), dim * dim)};
}

}  // namespace haarflow
