// Flows with weights away from their start, rows to push through them, and the reference's answers. The answers are
// slow, so each is found once for all back ends.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/flow/network.hpp"
#include "tests/reference/flow.hpp"

namespace haarflow::testing {

struct Model {
  Architecture architecture;
  Weights weights;
  reference::Flow exact;  ///< Describes the same flow; set_weights() keeps its numbers in step.

  Index dim() const { return architecture.dim(); }
  void set_weights(Weights new_weights);
};

/// With its default sizes filled in.
reference::Coupling reference_of(const Coupling& coupling);

/// As initial_weights() makes them.
Model new_table_model(Index dim, Index depth, Index hidden, const Coupling& coupling = {});
Model new_image_model(Index depth, Index hidden);
/// With random last layers and ActNorms.
Model perturbed(Model model);

/// A model and a few distinct rows, at which no ReLU is so near its kink that float32 could take the other side.
struct Case {
  Model model;
  std::vector<std::vector<double>> rows;  ///< Each number is a float.
  std::vector<reference::Latent> latents;

  /// The distinct row that stands at this place of a batch; in no regular pattern.
  Index pick(Index place) const;
  /// (count, dim).
  std::vector<float> batch(Index count) const;
};

/// "wide", "one_wide" and "narrow": convolutional blocks. "stages": a block of each kind, with both down-samplings.
/// "images_N": the whole network of that depth. "table_D_H": three dense blocks. "large_gamma": the same with gammas
/// around 40 and far above. "CASE/COUPLING": that case with another coupling than the affine one.
const Case& case_named(const std::string& name);

/// The cases that between them reach every kind of block, and every coupling.
std::vector<std::string> case_names(bool emulated);

/// Rows of a batch, and the most that its network is made for.
struct BatchSize {
  Index rows;
  Index max_rows;
};

/// For that case. The second, if there is one, leaves a partial tile and has room for more rows.
std::vector<BatchSize> batch_sizes(const std::string& name, bool emulated);

/// Rows in a back end's memory.
class Table {
 public:
  Table(Backend& backend, const std::vector<float>& values, Index dim)
      : values_(backend, values), count_(std::ssize(values) / dim) {}

  RowSource source() const { return {.count = count_, .floats = values_.view()}; }
  Rows rows() const { return {.count = count_}; }

 private:
  Buffer<float> values_;
  Index count_;
};

/// A batch of any count of features, in the back end's own order.
class Batch {
 public:
  Batch(Backend& backend, Index rows, const std::vector<float>& values)
      : rows_(rows),
        kernels_(backend.make_flow({.dim = std::ssize(values) / rows, .max_rows = rows})),
        array_(backend, values),
        batch_(backend, kernels_->batch_size(std::ssize(values) / rows)) {
    kernels_->draw({.source = {.count = rows, .floats = array_.view()}, .rows = rows, .x = view()});
  }

  View<float> view() const { return batch_.view(); }

  std::vector<float> read() const {
    kernels_->read(rows_, view(), array_.view());
    return array_.read();
  }

 private:
  Index rows_;
  std::unique_ptr<FlowKernels> kernels_;
  Buffer<float> array_;
  Buffer<float> batch_;
};

struct Pushed {
  std::vector<float> z;
  std::vector<double> losses;
};

Network make_network(Backend& backend, const Model& model, Index max_rows, Network::Use use = Network::Use::kInference);
Pushed forward(Network& network, const std::vector<float>& x);
std::vector<float> inverse(Network& network, const std::vector<float>& z);
/// Of the sum of the rows' losses.
std::vector<float> gradients(Network& network, const std::vector<float>& x);

/// Standard normals that are floats, the same with every standard library.
std::vector<double> normals(Index count, std::uint64_t seed);

inline std::vector<double> widened(std::span<const float> values) { return {values.begin(), values.end()}; }
inline std::vector<float> narrowed(std::span<const double> values) { return {values.begin(), values.end()}; }

}  // namespace haarflow::testing
