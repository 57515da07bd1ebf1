// A coupling flow's forward map in double precision, one sample at a time. It shares with the product only the order
// of the parameters.
#pragma once

#include <vector>

#include "tests/reference/couplings.hpp"

namespace haarflow::reference {

/// On (channels, side, side). Dense if `side` is 1; with `hidden` 0 its subnet is one layer.
struct FlowBlock {
  Index channels;
  Index side;
  Index hidden;
  Coupling coupling = Coupling();
};

struct Flow {
  bool images = false;  ///< The input is 28 x 28, and is down-sampled to each block's side, and to 7 before flattening.
  std::vector<FlowBlock> blocks = {};
  /// Of each block: each layer's weights and biases, the gammas, the offsets, the coupling's own.
  std::vector<double> parameters = {};
  std::vector<double> rotations = {};  ///< Row-major.
};

struct Latent {
  std::vector<double> z;
  double log_det = 0;
  double margin = 0;  ///< How near to 0 the input of any ReLU came, or a coupling's to a knot.

  double half_square() const;
  double loss() const { return half_square() - log_det; }
};

/// The last `depth` of 8 blocks on 4 x 14 x 14, 8 on 16 x 7 x 7, and 4 dense ones.
std::vector<FlowBlock> image_blocks(Index depth, Index hidden);

/// The length of each run of a block's parameters, in their order.
std::vector<Index> parameter_groups(const FlowBlock& block);

Latent push(const Flow& flow, const std::vector<double>& x);

/// Of a row-major matrix, by elimination.
double determinant(std::vector<double> matrix, Index dim);

}  // namespace haarflow::reference
