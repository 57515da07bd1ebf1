#include "tests/reference/flow.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace haarflow::reference {
namespace {

struct Tensor {
  Index channels;
  Index side;
  std::vector<double> values = std::vector<double>(channels * side * side);

  double& operator()(Index c, Index i, Index j) { return values[(c * side + i) * side + j]; }
  double operator()(Index c, Index i, Index j) const { return values[(c * side + i) * side + j]; }
};

/// Hands out an array's numbers, a run at a time.
class Cursor {
 public:
  explicit Cursor(const std::vector<double>& values) : values_(values) {}

  const double* take(Index count) {
    if (count > left()) throw std::logic_error("the flow has too few weights");
    return values_.data() + std::exchange(taken_, taken_ + count);
  }
  Index left() const { return std::ssize(values_) - taken_; }

 private:
  const std::vector<double>& values_;
  Index taken_ = 0;
};

Tensor downsample(const Tensor& in) {
  Tensor out = {4 * in.channels, in.side / 2};
  for (Index c = 0; c < in.channels; ++c) {
    for (Index i = 0; i < out.side; ++i) {
      for (Index j = 0; j < out.side; ++j) {
        for (const Index alpha : {0, 1}) {
          for (const Index beta : {0, 1}) out(4 * c + 2 * alpha + beta, i, j) = in(c, 2 * i + alpha, 2 * j + beta);
        }
      }
    }
  }
  return out;
}

/// A cross-correlation with zero padding and a window of 1 or 3. `biases` may be null.
Tensor correlate(const Tensor& in, Index channels, Index window, const double* weights, const double* biases) {
  Tensor out = {channels, in.side};
  for (Index o = 0; o < channels; ++o) {
    for (Index i = 0; i < in.side; ++i) {
      for (Index j = 0; j < in.side; ++j) {
        double sum = biases != nullptr ? biases[o] : 0;
        for (Index a = 0; a < window; ++a) {
          for (Index b = 0; b < window; ++b) {
            const Index row = i + a - window / 2;
            const Index col = j + b - window / 2;
            if (row < 0 || row >= in.side || col < 0 || col >= in.side) continue;
            for (Index c = 0; c < in.channels; ++c) {
              sum += weights[((o * in.channels + c) * window + a) * window + b] * in(c, row, col);
            }
          }
        }
        out(o, i, j) = sum;
      }
    }
  }
  return out;
}

Index window_of(const FlowBlock& block) { return block.side == 1 ? 1 : 3; }

/// The channels before the subnet's first layer, and after each.
std::vector<Index> widths_of(const FlowBlock& block) {
  const Index passive = (block.channels + 1) / 2;
  const Index outputs = outputs_of(block.coupling) * (block.channels / 2);
  if (block.hidden == 0) return {passive, outputs};
  return {passive, block.hidden, block.hidden, outputs};
}

Tensor subnet(const FlowBlock& block, const Tensor& x, Cursor& parameters, double& margin) {
  const std::vector<Index> widths = widths_of(block);
  const Index window = window_of(block);
  Tensor h = {widths[0], x.side};
  std::copy_n(x.values.begin(), h.values.size(), h.values.begin());
  for (std::size_t layer = 1; layer < widths.size(); ++layer) {
    const double* weights = parameters.take(widths[layer] * h.channels * window * window);
    h = correlate(h, widths[layer], window, weights, parameters.take(widths[layer]));
    if (layer + 1 == widths.size()) break;
    for (double& value : h.values) {
      margin = std::min(margin, std::abs(value));
      value = std::max(value, 0.0);
    }
  }
  return h;
}

Tensor apply(const FlowBlock& block, Tensor x, Cursor& parameters, Cursor& rotations, Latent& latent) {
  const Index active = x.channels / 2;
  const Index passive = x.channels - active;
  const Tensor net = subnet(block, x, parameters, latent.margin);
  const double* gammas = parameters.take(x.channels);
  const double* offsets = parameters.take(x.channels);
  const std::vector<Index> groups = shared_groups(block.coupling);
  const double* shared = parameters.take(std::accumulate(groups.begin(), groups.end(), Index{0}));
  std::vector<double> r(outputs_of(block.coupling));
  for (Index c = 0; c < x.channels; ++c) {
    const double g = gammas[c] > 40 ? 0.1 * gammas[c] : 0.2 * std::log(1 + std::exp(gammas[c] / 2));
    for (Index i = 0; i < x.side; ++i) {
      for (Index j = 0; j < x.side; ++j) {
        if (c >= passive) {
          for (Index k = 0; k < std::ssize(r); ++k) r[k] = 0.1 * net(k * active + c - passive, i, j);
          latent.margin = std::min(latent.margin, distance_to_knots(block.coupling, x(c, i, j), r));
          const Point point = couple(block.coupling, x(c, i, j), r, shared);
          x(c, i, j) = point.value;
          latent.log_det += point.log_slope;
        }
        x(c, i, j) = g * x(c, i, j) + offsets[c];
        latent.log_det += std::log(g);
      }
    }
  }
  return correlate(x, x.channels, 1, rotations.take(x.channels * x.channels), nullptr);
}

}  // namespace

double Latent::half_square() const { return std::inner_product(z.begin(), z.end(), z.begin(), 0.0) / 2; }

std::vector<FlowBlock> image_blocks(Index depth, Index hidden) {
  std::vector<FlowBlock> blocks(8, {4, 14, 16});
  blocks.insert(blocks.end(), 8, {16, 7, 32});
  blocks.insert(blocks.end(), 4, {784, 1, hidden});
  return {blocks.end() - depth, blocks.end()};
}

std::vector<Index> parameter_groups(const FlowBlock& block) {
  const std::vector<Index> widths = widths_of(block);
  std::vector<Index> groups;
  for (std::size_t layer = 1; layer < widths.size(); ++layer) {
    groups.push_back(widths[layer] * widths[layer - 1] * window_of(block) * window_of(block));
    groups.push_back(widths[layer]);
  }
  groups.insert(groups.end(), 2, block.channels);
  for (const Index size : shared_groups(block.coupling)) groups.push_back(size);
  return groups;
}

Latent push(const Flow& flow, const std::vector<double>& x) {
  Latent latent = {.z = {}, .margin = INFINITY};
  Cursor parameters(flow.parameters);
  Cursor rotations(flow.rotations);
  Tensor tensor = {1, flow.images ? 28 : 1, x};
  for (const FlowBlock& block : flow.blocks) {
    while (tensor.side > std::max<Index>(block.side, 7)) tensor = downsample(tensor);
    tensor = apply(block, {block.channels, block.side, tensor.values}, parameters, rotations, latent);
  }
  if (parameters.left() != 0 || rotations.left() != 0) throw std::logic_error("the flow has too many weights");
  latent.z = tensor.values;
  return latent;
}

double determinant(std::vector<double> matrix, Index dim) {
  const auto row = [&](Index i) { return matrix.data() + i * dim; };
  double product = 1;
  for (Index k = 0; k < dim; ++k) {
    Index pivot = k;
    for (Index i = k; i < dim; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(pivot)[k])) pivot = i;
    }
    if (pivot != k) std::swap_ranges(row(k), row(k + 1), row(pivot));
    product *= pivot != k ? -row(k)[k] : row(k)[k];
    for (Index i = k + 1; i < dim; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (Index j = k; j < dim; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return product;
}

}  // namespace haarflow::reference
