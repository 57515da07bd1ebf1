#include "kernels/cuda/whitening/step.cuh"
#include "kernels/cuda/whitening/trajectories.hpp"

namespace haarflow::gpu {
namespace {

// One thread for each entry of each factor; that of entry (0, 0) sets S too.
template <class T>
__global__ void start_kernel(Index elements, SweepProblem<T> problem, LiveSet<T> set) {
  const Index dim = set.dim;
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Entry at(n, dim);
    const Index input = (set.first + at.item) % problem.shape.inputs;
    T value = 0;
    if (problem.spectra.size == 0) {
      if (at.col <= at.row) value = problem.factors.data[(input * dim + at.row) * dim + at.col];
    } else if (at.col == at.row) {
      value = std::sqrt(problem.spectra.data[input * dim + at.row]);
    }
    set.factors[n] = value;
    if (at.row == 0 && at.col == 0) set.last_s[at.item] = problem.initial_s.data[input];
  }
}

// One thread for each value.
__global__ void fill_kernel(Index elements, double* values, double value) {
  for (Index n = first_element(); n < elements; n += element_step()) values[n] = value;
}

// One thread for each entry of each Σ = L L*.
template <class T>
__global__ void covariance_kernel(Index elements, LiveSet<T> set, T* covariances) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Entry at(n, set.dim);
    const Index i = at.row > at.col ? at.row : at.col;
    const Index j = at.row + at.col - i;
    const T* l = set.factor(at.item);
    T sum = 0;
    for (Index k = 0; k <= j; ++k) sum += l[i * set.dim + k] * conj(l[j * set.dim + k]);
    covariances[n] = mirror(sum, at.row, at.col);
  }
}

}  // namespace

void fill(Card& card, View<double> values, double value) {
  launch_elementwise(card, fill_kernel, values.size, values.data, value);
}

template <class T>
void Trajectories<T>::covariances(T* out) {
  launch_elementwise(card_, covariance_kernel<T>, count_ * problem_.shape.dim * problem_.shape.dim, all(), out);
}

template <class T>
Index Trajectories<T>::bytes(const Card& card, const SweepShape& shape, Index capacity) {
  return footprint<T>(capacity * shape.dim * shape.dim) + footprint<double>(capacity) + Compaction::bytes(capacity) +
         (shape.bounds ? FactorBounds<T>::bytes(card, shape, capacity) : 0);
}

template <class T>
Trajectories<T>::Trajectories(Card& card, const SweepProblem<T>& problem, Index capacity)
    : card_(card),
      problem_(problem),
      factors_(card, capacity * problem.shape.dim * problem.shape.dim),
      last_s_(card, capacity),
      compaction_(card, capacity) {
  if (problem.shape.bounds) bounds_.emplace(card, problem.shape, capacity);
}

template <class T>
void Trajectories<T>::build() {
  launch_elementwise(card_, start_kernel<T>, count_ * problem_.shape.dim * problem_.shape.dim, problem_, all());
}

template <class T>
void Trajectories<T>::clear(const AdvanceArgs& args) {
  fill(card_, args.s, kNaN);
  fill(card_, args.bounds, kNaN);
}

template <class T>
void Trajectories<T>::bound(const LiveSet<T>& set, const AdvanceArgs& args, Index layer) {
  if (!bounds_ || args.first_layer + layer == 0) return;
  bounds_->compute({set.count, set.slots, set.last_s, set.stop}, set.factors,
                   {args.bounds.data + layer * kBoundKinds * count_, count_});
}

template <class T>
LiveSet<T> Trajectories<T>::all() const {
  return {.dim = problem_.shape.dim,
          .passive = problem_.shape.dim - problem_.shape.active,
          .stop = problem_.stop,
          .first = first_,
          .chunk_size = count_,
          .count = count_,
          .slots = nullptr,
          .factors = factors_.data(),
          .last_s = last_s_.data()};
}

template <class T>
LiveSet<T> Trajectories<T>::live() {
  LiveSet<T> set = all();
  set.count = compaction_.select(set.last_s, count_, set.stop);
  set.slots = compaction_.slots();
  return set;
}

template <class T>
Draw Trajectories<T>::make_draw(RotationRange range, const int* items, Index count) const {
  return {.group = problem_.shape.group_at(range.first_layer),
          .seed = problem_.seed,
          .dim = problem_.shape.dim,
          .range = range,
          .first_item = 0,
          .items = items,
          .count = count,
          .reflections = problem_.shape.reflections};
}

template class Trajectories<double>;
template class Trajectories<Complex>;

}  // namespace haarflow::gpu
