// A dense subnet: cuBLAS's products, and a kernel after each for the biases and the ReLU.
#include "kernels/cuda/flow/column_sums.cuh"
#include "kernels/cuda/flow/parts.hpp"

namespace haarflow::gpu {
namespace {

__global__ void bias_kernel(Index elements, Index width, const float* biases, bool has_relu, float* values) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    const float sum = values[n] + biases[n % width];
    values[n] = has_relu && sum < 0 ? 0 : sum;
  }
}

/// Takes a gradient back through a ReLU, in place, while it is summed.
struct ThroughRelu {
  __device__ float operator()(Index row, Index col) const {
    const float gradient = gradients[row * width + col];
    return outputs[row * width + col] > 0 ? gradient : 0;
  }
  __device__ void keep(Index row, Index col, float gradient) const { gradients[row * width + col] = gradient; }

  const float* outputs;
  float* gradients;
  Index width;
};

float* hidden_layer(float* hidden, const BlockArgs& block, int index) {
  return hidden + index * block.rows * block.shape.hidden;
}

Factor layer_inputs(const BlockArgs& block, const float* x, float* hidden, int index) {
  if (index == 0) return {x, block.shape.channels};
  return {hidden_layer(hidden, block, index - 1), block.shape.hidden};
}

}  // namespace

void dense_forward(const FlowContext& context, const BlockArgs& block, const BlockTape& tape) {
  float* hidden = tape.hidden.empty() ? context.scratch : tape.hidden.data;
  for (int index = 0; index < block.shape.layers(); ++index) {
    const LayerShape layer = block.shape.layer(index);
    const bool is_hidden = index + 1 < block.shape.layers();
    float* outputs = is_hidden ? hidden_layer(hidden, block, index) : tape.raw.data;
    context.sgemm.multiply({block.rows, layer.outputs, layer.inputs}, layer_inputs(block, tape.x.data, hidden, index),
                           {block.parameters.data + layer.weights, layer.inputs, true}, outputs, layer.outputs);
    launch_elementwise(context.card, bias_kernel, block.rows * layer.outputs, layer.outputs,
                       block.parameters.data + layer.biases(), is_hidden, outputs);
  }
}

void dense_backward(const FlowContext& context, const BlockArgs& block, const BlockTape& tape,
                    const BlockGradients& gradients) {
  float* grad_outputs = gradients.raw.data;
  for (int index = block.shape.layers() - 1; index >= 0; --index) {
    const LayerShape layer = block.shape.layer(index);
    const StoreSums grad_biases = {gradients.parameters.data + layer.biases()};
    if (index + 1 < block.shape.layers()) {
      const ThroughRelu through = {hidden_layer(tape.hidden.data, block, index), grad_outputs, layer.outputs};
      sum_columns(context.card, block.rows, layer.outputs, through, grad_biases);
    } else {
      sum_columns(context.card, block.rows, layer.outputs, MatrixEntries{grad_outputs, layer.outputs}, grad_biases);
    }
    context.sgemm.multiply({layer.outputs, layer.inputs, block.rows}, {grad_outputs, layer.outputs, true},
                           layer_inputs(block, tape.x.data, tape.hidden.data, index),
                           gradients.parameters.data + layer.weights, layer.inputs);

    const ProductShape back = {block.rows, layer.inputs, layer.outputs};
    const Factor weights = {block.parameters.data + layer.weights, layer.inputs};
    if (index > 0) {
      float* grad_inputs = hidden_layer(context.scratch, block, index - 1);
      context.sgemm.multiply(back, {grad_outputs, layer.outputs}, weights, grad_inputs, layer.inputs);
      grad_outputs = grad_inputs;
    } else if (!gradients.x.empty()) {
      context.sgemm.multiply(back, {grad_outputs, layer.outputs}, weights, gradients.x.data, block.shape.channels, 1);
    }
  }
}

}  // namespace haarflow::gpu
