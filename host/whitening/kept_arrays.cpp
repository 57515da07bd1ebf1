#include "host/whitening/kept_arrays.hpp"

#include <algorithm>
#include <cmath>

namespace haarflow {

void KeptTrajectories::add(const WindowValues& window) {
  if (window.done == 0) history_.assign(window.before.begin(), window.before.end());
  history_.insert(history_.end(), window.s.begin(), window.s.end());
}

// The trajectories of one input lie together in the array, so they go out together.
void KeptTrajectories::write(const Window& window) const {
  constexpr Index kPieceValues = 1 << 17;
  const Index layers = plan_.options.layers;
  const Index inputs = plan_.shape.inputs;
  std::vector<double> piece;
  for (Index start = 0; start < std::min(inputs, window.count); ++start) {
    for (Index i = start; i < window.count;) {
      const Index place = plan_.place_of(window.first + i);
      for (piece.clear(); i < window.count && std::ssize(piece) < kPieceValues; i += inputs) {
        for (Index layer = 0; layer <= window.end; ++layer) piece.push_back(history_[layer * window.count + i]);
        piece.insert(piece.end(), layers - window.end, kNaN);
      }
      writer_.write<double>(place * (layers + 1), piece);
    }
  }
}

template <class T>
void write_covariances(const SweepPlan& plan, const ArrayWriter& writer, const Window& window, Index layer,
                       std::span<const double> s, std::span<const T> matrices) {
  const std::vector<std::int64_t>& kept = plan.options.keep_covariances;
  const Index slot = std::ranges::find(kept, layer) - kept.begin();
  const Index size = plan.shape.dim * plan.shape.dim;
  std::vector<T> undefined;
  for (Index i = 0; i < window.count; ++i) {
    const bool reached = !s.empty() && !std::isnan(s[i]);
    if (!reached) undefined.resize(size, T(1) * kNaN);
    writer.write<T>((plan.place_of(window.first + i) * std::ssize(kept) + slot) * size,
                    reached ? matrices.subspan(i * size, size) : std::span<const T>(undefined));
  }
}

template void write_covariances(const SweepPlan&, const ArrayWriter&, const Window&, Index, std::span<const double>,
                                std::span<const double>);
template void write_covariances(const SweepPlan&, const ArrayWriter&, const Window&, Index, std::span<const double>,
                                std::span<const Complex>);

}  // namespace haarflow
