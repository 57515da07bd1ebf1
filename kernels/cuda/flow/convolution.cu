// A convolutional subnet as one kernel forward and one backward, with one thread block for each sample.
#include "haarflow/error.hpp"
#include "kernels/cuda/flow/column_sums.cuh"
#include "kernels/cuda/flow/layer.cuh"
#include "kernels/cuda/flow/parts.hpp"

namespace haarflow::gpu {
namespace {

template <int Channels, int Side, int Hidden>
struct Subnet {
  static constexpr int kHalf = Channels / 2;
  static constexpr int kHidden = Hidden;
  static constexpr int kSlice = Channels;  ///< Outputs of the last layer at a time: all of the affine coupling's.
  static constexpr int kPositions = Side * Side;
  static constexpr int kFeatures = Channels * kPositions;
  static constexpr int kHiddenFeatures = Hidden * kPositions;

  using Patches = Image<Side>;
  using First = Layer<Side, kHalf, Hidden>;
  using Middle = Layer<Side, Hidden, Hidden>;
  using Last = Layer<Side, Hidden, kSlice>;

  static_assert(kHalf % Last::InputRole::kSplits == 0, "the last slice may be half of one");

  static constexpr int kPatchFloats = Hidden * Patches::kTiles * Patches::kPatch;
  static constexpr int kSmallWorkspace = std::max(First::kWorkspace, Last::kWorkspace);
  static constexpr int kLargeWorkspace = std::max(kSmallWorkspace, Middle::kWorkspace);

  static Index shared_bytes(bool two_rooms) {
    return (kPatchFloats + kLargeWorkspace + (two_rooms ? kSmallWorkspace : 0)) * Index{sizeof(float)};
  }

  /// Only where a multiprocessor can still hold two blocks.
  static bool has_two_rooms(const Card& card) { return card.fits_on_chip(2 * shared_bytes(true)); }

  __device__ static LayerShape layer(int index, int outputs) {
    return BlockShape{Channels, Side, Hidden, outputs}.layer(index);
  }
};

/// Runs a kernel's stages, each a layer or a slice of one. With two rooms, they take turns, and a stage's weights
/// arrive while the stage before it computes.
template <class Net>
class Stages {
 public:
  /// The middle layer must come to the large room.
  __device__ Stages(bool two_rooms, int stages_before_middle)
      : two_rooms_(two_rooms), is_small_(two_rooms && stages_before_middle % 2 == 1) {}

  __device__ static float* patches() { return static_cast<float*>(shared_memory()); }
  __device__ float* workspace() const { return workspace(is_small_); }

  template <class Work, class Load>
  __device__ __forceinline__ void run(Work work, Load load_next) {
    wait_for_copies();
    __syncthreads();
    if (two_rooms_) load_next(workspace(!is_small_));
    work(workspace());
    if (two_rooms_) {
      is_small_ = !is_small_;
    } else {
      __syncthreads();
      load_next(workspace());
    }
  }

 private:
  __device__ static float* workspace(bool small) {
    return patches() + Net::kPatchFloats + (small ? Net::kLargeWorkspace : 0);
  }

  bool two_rooms_;
  bool is_small_;
};

struct SubnetArgs {
  const float* parameters;
  const float* x;
  float* hidden;  ///< In tile order. It may be null on the way forward.
  float* raw;     ///< On the way back, the gradient by it.
  int outputs;    ///< BlockShape's.
  bool two_rooms;
};

template <class Net>
__global__ void __launch_bounds__(kSubnetThreads, 2) subnet_kernel(SubnetArgs args) {
  const Index sample = blockIdx.x;
  const Slice first(Net::layer(0, args.outputs), 0, Net::kHidden);
  const Slice middle(Net::layer(1, args.outputs), 0, Net::kHidden);
  const auto last = [&](int from) { return Slice(Net::layer(2, args.outputs), from, Net::kSlice); };
  const int raw_channels = args.outputs * Net::kHalf;
  Stages<Net> stages(args.two_rooms, 1);
  float* const patches = stages.patches();

  const auto activate = [&](const float* workspace, int layer) {
    const bool keeps = args.hidden != nullptr;
    float* tape = args.hidden + (keeps ? (2 * sample + layer) * Net::kHiddenFeatures : 0);
    Net::Patches::template compute_patches<Net::kHidden>(patches, [&](Place place, int offset) {
      const float sum = Net::Middle::OutputRole::total(workspace + place.tiled + offset);
      const float value = sum < 0 ? 0 : sum;
      if (place.is_own && keeps) (tape + place.tiled)[offset] = value;
      return value;
    });
  };

  Net::Patches::template load_patches<Net::kHalf>(patches, args.x + sample * Net::kFeatures);
  Net::First::load_forward(stages.workspace(), args.parameters, first);
  stages.run(
      [&](float* workspace) {
        Net::First::forward(workspace, patches);
        activate(workspace, 0);
      },
      [&](float* workspace) { Net::Middle::load_forward(workspace, args.parameters, middle); });
  stages.run(
      [&](float* workspace) {
        Net::Middle::forward(workspace, patches);
        activate(workspace, 1);
      },
      [&](float* workspace) { Net::Last::load_forward(workspace, args.parameters, last(0)); });
  for (int from = 0; from < raw_channels; from += Net::kSlice) {
    stages.run(
        [&](float* workspace) {
          Net::Last::forward(workspace, patches);
          float* raw = args.raw + (sample * raw_channels + from) * Net::kPositions;
          spread<Net::kSlice * Net::kPositions>([&](int /*round*/, int at) {
            if (at >= last(from).count * Net::kPositions) return;
            raw[Net::Patches::untiled(at)] = Net::Last::OutputRole::total(workspace + at);
          });
        },
        [&](float* workspace) {
          if (from + Net::kSlice < raw_channels)
            Net::Last::load_forward(workspace, args.parameters, last(from + Net::kSlice));
        });
  }
}

/// Each sample's gradient by the parameters goes to a row of `partials`. `grad_x` may be null.
template <class Net>
__global__ void __launch_bounds__(kSubnetThreads, 2)
    subnet_backward_kernel(SubnetArgs args, float* grad_x, float* partials, Index stride) {
  const Index sample = blockIdx.x;
  const Slice first(Net::layer(0, args.outputs), 0, Net::kHidden);
  const Slice middle(Net::layer(1, args.outputs), 0, Net::kHidden);
  const auto last = [&](int from) { return Slice(Net::layer(2, args.outputs), from, Net::kSlice); };
  const int raw_channels = args.outputs * Net::kHalf;
  const float* hidden = args.hidden + 2 * sample * Net::kHiddenFeatures;
  const float* grad_raw = args.raw + sample * raw_channels * Net::kPositions;
  float* grad_parameters = partials + sample * stride;
  Stages<Net> stages(args.two_rooms, (raw_channels + Net::kSlice - 1) / Net::kSlice);
  float* const patches = stages.patches();

  const auto pass_on = [&](const RegisterTile& grad_hidden, float* workspace) {
    using HiddenRole = typename Net::Middle::InputRole;
    HiddenRole().publish(grad_hidden, workspace);
    Net::Patches::template compute_patches<Net::kHidden>(
        patches, [&](Place place, int offset) { return HiddenRole::total(workspace + place.tiled + offset); });
  };

  Net::Patches::template load_patches<Net::kSlice>(patches, grad_raw, last(0).count);
  Net::Last::template load_backward<true>(stages.workspace(), args.parameters, last(0), hidden + Net::kHiddenFeatures);
  RegisterTile grad_second = {};
  for (int from = 0; from < raw_channels; from += Net::kSlice) {
    const int next = from + Net::kSlice;
    stages.run(
        [&](float* workspace) {
          Net::Last::template backward<true>(workspace, patches, last(from), grad_second, grad_parameters);
          if (next >= raw_channels) return pass_on(grad_second, workspace);
          __syncthreads();
          Net::Patches::template load_patches<Net::kSlice>(patches, grad_raw + next * Net::kPositions,
                                                           last(next).count);
        },
        [&](float* workspace) {
          if (next >= raw_channels)
            return Net::Middle::template load_backward<true>(workspace, args.parameters, middle, hidden);
          Net::Last::template load_backward<true>(workspace, args.parameters, last(next),
                                                  hidden + Net::kHiddenFeatures);
        });
  }
  stages.run(
      [&](float* workspace) {
        RegisterTile grad_first = {};
        Net::Middle::template backward<true>(workspace, patches, middle, grad_first, grad_parameters);
        pass_on(grad_first, workspace);
      },
      [&](float* workspace) {
        Net::First::template load_backward<false>(workspace, args.parameters, first, args.x + sample * Net::kFeatures);
      });
  float* const grad_passive = grad_x != nullptr ? grad_x + sample * Net::kFeatures : nullptr;
  stages.run(
      [&](float* workspace) {
        using PassiveRole = typename Net::First::InputRole;
        RegisterTile grad_inputs = {};
        Net::First::template backward<false>(workspace, patches, first, grad_inputs, grad_parameters);
        if (grad_passive == nullptr) return;
        // The loads start before the barriers, and all at once.
        float before[ceil_div(PassiveRole::kFeatures, kSubnetThreads)] = {};
        spread<PassiveRole::kFeatures>(
            [&](int round, int at) { before[round] = grad_passive[Net::Patches::untiled(at)]; });
        PassiveRole().publish(grad_inputs, workspace);
        spread<PassiveRole::kFeatures>([&](int round, int at) {
          grad_passive[Net::Patches::untiled(at)] = before[round] + PassiveRole::total(workspace + at);
        });
      },
      [](float* /*workspace*/) {});
}

/// Takes a column of the partial sums to its parameter.
struct StoreGradient {
  __device__ void operator()(Index col, float sum) const {
    Index at = col;
#pragma unroll
    for (const LayerShape& layer : layers) {
      if (col < layer.weights || col >= layer.biases()) continue;
      const auto inputs = static_cast<unsigned>(layer.inputs);
      const unsigned within = static_cast<unsigned>(col - layer.weights) % (inputs * kTaps);
      at = col - within + within % inputs * kTaps + within / inputs;
    }
    gradients[at] = earlier_rows > 0 ? gradients[at] + sum : sum;
  }

  LayerShape layers[3];
  float* gradients;
  Index earlier_rows;  ///< Whose sums are there already.
};

template <class Use>
void with_subnet(const BlockShape& shape, Use use) {
  const auto is = [&](const BlockShape& known) {
    return shape.channels == known.channels && shape.side == known.side && shape.hidden == known.hidden;
  };
  if (is(kWideBlock)) return use(Subnet<kWideBlock.channels, kWideBlock.side, kWideBlock.hidden>());
  if (is(kNarrowBlock)) return use(Subnet<kNarrowBlock.channels, kNarrowBlock.side, kNarrowBlock.hidden>());
  throw InvalidArgument("the CUDA back end has no convolution for a block of this shape");
}

/// The rows that go back at a time, and so the rows of partial sums: enough to fill the card twice.
Index group_rows(const Card& card) { return Index{4} * card.properties().multiprocessors; }

Index partials_stride(const BlockShape& shape) { return round_up(shape.gammas(), kWarp); }

}  // namespace

Index convolution_scratch(const Card& card, const BlockShape& shape, Index rows) {
  with_subnet(shape, [](auto /*net*/) {});
  return std::min(rows, group_rows(card)) * partials_stride(shape);
}

void convolution_forward(Card& card, const BlockArgs& block, const BlockTape& tape) {
  with_subnet(block.shape, [&]<class Net>(Net) {
    const bool two_rooms = Net::has_two_rooms(card);
    launch(card, subnet_kernel<Net>, {block.rows, kSubnetThreads, Net::shared_bytes(two_rooms)},
           {block.parameters.data, tape.x.data, tape.hidden.empty() ? nullptr : tape.hidden.data, tape.raw.data,
            static_cast<int>(block.shape.outputs), two_rooms});
  });
}

void convolution_backward(const FlowContext& context, const BlockArgs& block, const BlockTape& tape,
                          const BlockGradients& gradients) {
  Card& card = context.card;
  const BlockShape& shape = block.shape;
  for (Index first = 0; first < block.rows; first += group_rows(card)) {
    const Index rows = std::min(group_rows(card), block.rows - first);
    with_subnet(shape, [&]<class Net>(Net) {
      const bool two_rooms = Net::has_two_rooms(card);
      launch(card, subnet_backward_kernel<Net>, {rows, kSubnetThreads, Net::shared_bytes(two_rooms)},
             {block.parameters.data, tape.x.data + first * shape.features(),
              tape.hidden.data + hidden_floats(shape, first), gradients.raw.data + first * shape.raw_features(),
              static_cast<int>(shape.outputs), two_rooms},
             gradients.x.empty() ? nullptr : gradients.x.data + first * shape.features(), context.scratch,
             partials_stride(shape));
    });
    sum_columns(card, rows, shape.gammas(), MatrixEntries{context.scratch, partials_stride(shape)},
                StoreGradient{{shape.layer(0), shape.layer(1), shape.layer(2)}, gradients.parameters.data, first});
  }
}

}  // namespace haarflow::gpu
