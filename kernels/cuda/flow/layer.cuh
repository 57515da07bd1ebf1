// One convolutional layer of one sample, forward and backward, mapped to threads as in tiles.cuh.
#pragma once

#include "kernels/common/flow/block_shape.hpp"
#include "kernels/cuda/flow/tiles.cuh"

namespace haarflow::gpu {

/// Starts to copy `count` floats, at most Most, to shared memory.
template <int Most>
__device__ __forceinline__ void start_copy(float* to, const float* from, int count = Most) {
  to += own_thread();
  from += own_thread();
  const int left = count - own_thread();
  repeat<Most / kSubnetThreads>([&](int round) {
    if (count == Most || round * kSubnetThreads < left) {
      copy_async(to + round * kSubnetThreads, from + round * kSubnetThreads);
    }
  });
  constexpr int kDone = Most / kSubnetThreads * kSubnetThreads;
  if (kDone < Most && kDone < left) copy_async(to + kDone, from + kDone);
}

/// Some output channels of a layer.
struct Slice {
  __device__ Slice(const LayerShape& layer, int first, int most)
      : weights(static_cast<int>(layer.weights + first * layer.inputs * kTaps)),
        biases(static_cast<int>(layer.biases()) + first),
        count(layer.outputs - first < most ? static_cast<int>(layer.outputs) - first : most) {}

  int weights;  ///< Where they start among the block's parameters.
  int biases;
  int count;
};

/// A slice of at most `Outputs` channels. Each pass has a *room* in shared memory, which its load function fills.
template <int Side, int Inputs, int Outputs>
struct Layer {
  using Patches = Image<Side>;
  using OutputRole = Role<Side, Outputs>;
  using InputRole = Role<Side, Inputs>;

  static constexpr int kRow = Inputs * kTaps;
  /// Odd, to spread output channels over the banks. The padding holds the bias.
  static constexpr int kPaddedRow = kRow + 3;
  static constexpr int kWorkspace = std::max(kPublishedFloats, InputRole::kFeatures + Outputs * kPaddedRow);

  __device__ __forceinline__ static void load_forward(float* workspace, const float* parameters, Slice slice) {
    constexpr int kWarps = kSubnetThreads / kWarp;
    const int warp = own_thread() / kWarp;
    const int lane = own_thread() % kWarp;
    const float* from = parameters + (slice.weights + warp * kRow + lane);
    float* to = workspace + (warp * kPaddedRow + lane);
    repeat<Outputs / kWarps>([&](int turn) {
      if (slice.count < Outputs && turn * kWarps + warp >= slice.count) return;
      repeat<ceil_div(kRow, kWarp)>([&](int round) {
        if ((round + 1) * kWarp > kRow && lane >= kRow % kWarp) return;
        copy_async(to + (turn * kWarps * kPaddedRow + round * kWarp), from + (turn * kWarps * kRow + round * kWarp));
      });
    });
    const int output = own_thread();
    if (output < slice.count) copy_async(workspace + output * kPaddedRow + kRow, parameters + slice.biases + output);
  }

  /// Publishes the outputs in the room. Those past the slice's end mean nothing.
  __device__ __forceinline__ static void forward(float* workspace, const float* patches) {
    static_assert(Inputs % OutputRole::kSplits == 0);
    const OutputRole role{};
    const float* weights = workspace + role.channel * kPaddedRow;
    const float bias = role.split == 0 ? weights[kRow] : 0;
    RegisterTile sums;
    repeat<kTileCells>([&](int cell) { sums[cell] = bias; });
#pragma unroll 1
    for (int first = 0; first < Inputs; first += OutputRole::kSplits) {
      const int input = first + role.split;
      float taps[kTaps];
      role.read_taps(weights + input * kTaps, taps);
      Patches::read_patch(patches, input, role.tile, [&](float value, int row, int col) {
        for_each_tap<-1>(row, col, [&](int tap, int cell) { sums[cell] += taps[tap] * value; });
      });
    }
    role.publish(sums, workspace);
  }

  /// The inputs are in tile order if they came from a ReLU.
  template <bool AfterRelu>
  __device__ __forceinline__ static void load_backward(float* workspace, const float* parameters, Slice slice,
                                                       const float* inputs) {
    start_copy<Outputs * kRow>(workspace, parameters + slice.weights, slice.count * kRow);
    if constexpr (AfterRelu) {
      start_copy<InputRole::kFeatures>(workspace + Outputs * kRow, inputs);
    } else {
      spread<InputRole::kFeatures>(
          [&](int /*round*/, int at) { copy_async(workspace + Outputs * kRow + at, inputs + Patches::untiled(at)); });
    }
  }

  /// From the gradient by the outputs, in `patches`: adds this thread's share of that by the inputs to `grad_inputs`,
  /// and writes the sample's gradient by the parameters. Its weights go in the order (output, tap, input), so that a
  /// warp writes whole sectors. If the inputs came from a ReLU, `grad_inputs` passes through that too. The splits must
  /// divide the slice.
  template <bool AfterRelu>
  __device__ __forceinline__ static void backward(const float* workspace, const float* patches, Slice slice,
                                                  RegisterTile& grad_inputs, float* grad_parameters) {
    const InputRole role{};
    RegisterTile inputs;
    const float* cells = workspace + (Outputs * kRow + role.first_cell());
    repeat<kTileCells>([&](int cell) { inputs[cell] = cells[cell]; });
#pragma unroll 1
    for (int first = 0; first < slice.count; first += InputRole::kSplits) {
      const int output = first + role.split;
      float taps[kTaps];
      float by_taps[kTaps] = {};
      role.read_taps(workspace + output * kRow + role.channel * kTaps, taps);
      Patches::read_patch(patches, output, role.tile, [&](float grad_output, int row, int col) {
        for_each_tap<1>(row, col, [&](int tap, int cell) {
          grad_inputs[cell] += taps[tap] * grad_output;
          by_taps[tap] += inputs[cell] * grad_output;
        });
      });
      if constexpr (Patches::kTiles > 1) {
        add_mirrored(by_taps, 2, [](int tap) { return tap / 3 * 3 + 2 - tap % 3; });
        add_mirrored(by_taps, 4, [](int tap) { return (2 - tap / 3) * 3 + tap % 3; });
      }
      float* grad_weights = grad_parameters + (slice.weights + output * kRow + role.channel);
      if (role.tile == 0) repeat<kTaps>([&](int tap) { grad_weights[tap * Inputs] = by_taps[tap]; });
    }
    if constexpr (AfterRelu) {
      repeat<kTileCells>([&](int cell) { grad_inputs[cell] = inputs[cell] > 0 ? grad_inputs[cell] : 0; });
    }
    write_by_biases(patches, slice, grad_parameters);
  }

 private:
  template <class Mirror>
  __device__ __forceinline__ static void add_mirrored(float (&sums)[kTaps], int lanes_apart, Mirror mirror) {
    float others[kTaps];
    repeat<kTaps>([&](int tap) { others[tap] = __shfl_xor_sync(kAllLanes, sums[mirror(tap)], lanes_apart); });
    repeat<kTaps>([&](int tap) { sums[tap] += others[tap]; });
  }

  __device__ __forceinline__ static void write_by_biases(const float* patches, Slice slice, float* grad_parameters) {
    const OutputRole role{};
    const bool has_work = role.split == 0 && role.channel < slice.count;
    float sum = 0;
    if (has_work) {
      float columns[kTileSide] = {};
      Patches::template read_patch<kTileSide>(patches, role.channel, role.tile,
                                              [&](float value, int /*row*/, int col) { columns[col] += value; });
      repeat<kTileSide>([&](int col) { sum += columns[col]; });
    }
    if constexpr (Patches::kTiles > 1) {
      sum += __shfl_xor_sync(kAllLanes, sum, 2);
      sum += __shfl_xor_sync(kAllLanes, sum, 4);
    }
    if (has_work && role.tile == 0) grad_parameters[slice.biases + role.channel] = sum;
  }
};

}  // namespace haarflow::gpu
