// Each sum is one thread's, in the order of the trajectories. Only integers are added atomically.
#include <bit>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/whitening/reducer.hpp"
#include "kernels/cuda/whitening/trajectories.hpp"

namespace haarflow::gpu {
namespace {

/// The bits of a number that is not negative order it. Those of the least are kept inverted, so that 0 is "none" twice.
struct Extremes {
  unsigned long long inverted_low;
  unsigned long long high;
};

struct ChunkValues {
  ReducerShape shape;
  Index first;
  Index count;
  const double* s;
  const double* bounds;

  /// Sets the series of trajectory i of the chunk, and returns whether it took that step.
  __device__ __forceinline__ bool read(Index layer, Index i, Index input, double (&values)[kSeries]) const {
    values[0] = s[layer * count + i];
    const double before = layer == 0 ? shape.initial_s.data[input] : s[(layer - 1) * count + i];
    values[1] = values[0] / before;
#pragma unroll
    for (Index kind = 0; kind < kBoundKinds; ++kind) {
      if (shape.series() < kSeries) break;
      values[2 + kind] = (layer == 0 ? shape.first_bounds.data[kind * shape.sharing.inputs + input]
                                     : bounds[(layer * kBoundKinds + kind) * count + i]) /
                         before;
    }
    return values[0] == values[0];  // NOLINT(misc-redundant-expression): false for NaN.
  }
};

// One thread for each layer and input of the chunk, so neighbours read neighbours.
__global__ void input_statistics_kernel(Index elements, ChunkValues chunk, double* moments, unsigned* bins,
                                        Extremes* extremes) {
  const Index inputs = chunk.shape.sharing.inputs;
  const Index present = elements / chunk.shape.layers;
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Index layer = n / present;
    const Index input = (chunk.first + n % present) % inputs;
    double* own = moments + layer * 3 * inputs + input;
    double weight = own[0];
    double mean = own[inputs];
    double squares = own[2 * inputs];
    Extremes seen[kSeries] = {};
    for (Index i = n % present; i < chunk.count; i += inputs) {
      double values[kSeries] = {};
      if (!chunk.read(layer, i, input, values)) continue;
      const double share = 1 / (weight + 1);
      const double gap = values[0] - mean;
      mean += unfused_product(gap, share);
      squares += unfused_product(gap * gap * weight, share);
      weight += 1;
#pragma unroll
      for (Index series = 0; series < kSeries; ++series) {
        if (series >= chunk.shape.series()) break;
        const double value = values[series] > 0 ? values[series] : 0;
        const unsigned long long bits = bits_of(value);
        atomicAdd(bins + layer * chunk.shape.slots() + slot_of(series, value), 1U);
        if (~bits > seen[series].inverted_low) seen[series].inverted_low = ~bits;
        if (bits > seen[series].high) seen[series].high = bits;
      }
    }
    own[0] = weight;
    own[inputs] = mean;
    own[2 * inputs] = squares;
#pragma unroll
    for (Index series = 0; series < kSeries; ++series) {
      if (seen[series].inverted_low == 0) break;
      atomicMax(&extremes[layer * kSeries + series].inverted_low, seen[series].inverted_low);
      atomicMax(&extremes[layer * kSeries + series].high, seen[series].high);
    }
  }
}

// One thread for each layer and cluster.
__global__ void cluster_sums_kernel(Index elements, ChunkValues chunk, const ClusterSums* carried, ClusterSums* out) {
  const Sharing sharing = chunk.shape.sharing;
  const Index clusters = elements / chunk.shape.layers;
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Index layer = n / clusters;
    const Index cluster = sharing.cluster_of(chunk.first) + n % clusters;
    const Index begin = n % clusters == 0 ? 0 : sharing.first_of(cluster) - chunk.first;
    const Index end = n % clusters == clusters - 1 ? chunk.count : sharing.first_of(cluster + 1) - chunk.first;
    const Index first_input = (chunk.first + begin) % sharing.inputs;
    ClusterSums sums = n % clusters == 0 ? carried[layer] : ClusterSums();
#pragma unroll 4
    for (Index i = begin; i < end; ++i) {
      double values[kSeries] = {};
      const bool has_stepped = chunk.read(layer, i, first_input + i - begin, values);
      sums.count += has_stepped ? 1 : 0;
      sums.live += values[0] > chunk.shape.stop ? 1 : 0;
#pragma unroll
      for (Index series = 1; series < kSeries; ++series) sums.sums[series - 1] += has_stepped ? values[series] : 0;
    }
    out[n] = sums;
  }
}

class CudaReducer final : public Reducer {
 public:
  CudaReducer(Card& card, const ReducerShape& shape)
      : card_(card),
        shape_(shape),
        moments_(card, shape.layers * 3 * shape.sharing.inputs),
        bins_(card, round_up(shape.layers * shape.slots(), 2)),
        extremes_(card, shape.layers * kSeries),
        carried_(card, shape.layers),
        sums_(card, shape.layers * shape.most_clusters()) {
    clear();
  }

  void set_moments(std::span<const double> moments) override {
    card_.copy_in(moments_.view().data, moments.data(), static_cast<Index>(moments.size_bytes()));
    card_.wait();
  }

  std::span<const ClusterSums> add(const ReduceArgs& args) override {
    const ChunkValues chunk{shape_, args.first, args.count, args.s.data, args.bounds.data};
    const Index rows = shape_.layers * shape_.sharing.streams(0, args.first, args.count).per_layer;
    given_.assign(args.carried.begin(), args.carried.end());
    card_.copy_in(carried_.data(), given_.data(), static_cast<Index>(args.carried.size_bytes()));
    launch_elementwise(card_, input_statistics_kernel, shape_.layers * std::min(args.count, shape_.sharing.inputs),
                       chunk, moments_.view().data, bins_.data(), extremes_.view().data);
    launch_elementwise(card_, cluster_sums_kernel, rows, chunk, carried_.data(), sums_.view().data);
    return sums_.fetch(rows);
  }

  void drain(const std::function<void(Index, const DrainedLayer&)>& take) override {
    const Index each = 3 * shape_.sharing.inputs;
    const std::span<const double> moments = moments_.fetch(shape_.layers * each);
    const std::span<const Extremes> extremes = extremes_.fetch(shape_.layers * kSeries);
    counts_.resize(shape_.slots());
    for (Index layer = 0; layer < shape_.layers; ++layer) {
      DrainedLayer drained{moments.subspan(layer * each, each)};
      for (Index series = 0; series < kSeries && extremes[layer * kSeries + series].inverted_low != 0; ++series) {
        const auto low = std::bit_cast<double>(~extremes[layer * kSeries + series].inverted_low);
        const auto high = std::bit_cast<double>(extremes[layer * kSeries + series].high);
        const Index first = slot_of(series, low);
        const std::span counts = std::span(counts_).subspan(first, slot_of(series, high) + 1 - first);
        card_.copy_out(counts.data(), bins_.data() + layer * shape_.slots() + first,
                       static_cast<Index>(counts.size_bytes()));
        drained.series[series] = {low, high, counts};
      }
      card_.wait();
      take(layer, drained);
    }
    clear();
  }

 private:
  void clear() {
    fill(card_, {reinterpret_cast<double*>(bins_.data()), bins_.size() / 2}, 0);
    fill(card_, {reinterpret_cast<double*>(extremes_.view().data), 2 * extremes_.view().size}, 0);
  }

  Card& card_;
  ReducerShape shape_;
  // Before the buffers, whose release waits for any copy from or into them.
  std::vector<ClusterSums> given_;
  std::vector<std::uint32_t> counts_;
  MirroredBuffer<double> moments_;
  Buffer<unsigned> bins_;
  MirroredBuffer<Extremes> extremes_;
  Buffer<ClusterSums> carried_;
  MirroredBuffer<ClusterSums> sums_;
};

}  // namespace

std::unique_ptr<Reducer> make_reducer(Card& card, const ReducerShape& shape) {
  return std::make_unique<CudaReducer>(card, shape);
}

}  // namespace haarflow::gpu
