#include "tests/couplings/elements.hpp"

#include <algorithm>
#include <cmath>

namespace haarflow::testing {
namespace {

/// An ActNorm's scale that is exact on every back end, and its gamma.
constexpr float kGain = 8;
constexpr float kGamma = 80;

std::vector<float> rows_of(const std::vector<Element>& elements, bool raw) {
  std::vector<float> values;
  for (const Element& element : elements) {
    const std::vector<float> row = raw ? element.raw : std::vector<float>{0, element.x};
    values.insert(values.end(), row.begin(), row.end());
  }
  return values;
}

std::vector<float> active_of(const Batch& batch, float factor = 1) {
  const std::vector<float> pairs = batch.read();
  std::vector<float> values;
  for (std::size_t i = 1; i < pairs.size(); i += 2) values.push_back(factor * pairs[i]);
  return values;
}

}  // namespace

std::vector<double> Element::r() const {
  std::vector<double> entries(raw.size());
  std::ranges::transform(raw, entries.begin(), [](float output) { return kRawScale * output; });
  return entries;
}

struct Elements::Tape {
  Tape(const Elements& owner, const std::vector<Element>& elements)
      : block{owner.shape_, std::ssize(elements), owner.parameters_.view()},
        kernels(owner.backend_.make_flow({2, block.rows, {block.shape}, true})),
        x(owner.backend_, block.rows, rows_of(elements, false)),
        raw(owner.backend_, block.rows, rows_of(elements, true)),
        views{x.view(), raw.view()} {}

  BlockArgs block;
  std::unique_ptr<FlowKernels> kernels;
  Batch x, raw;
  BlockTape views;
};

Elements::Elements(Backend& backend, const Coupling& coupling, double deviation)
    : backend_(backend),
      shape_(with_coupling({.channels = 2}, coupling)),
      exact_(reference_of(coupling)),
      deviation_(deviation) {
  ThreadPool pool(1);
  std::vector<float> parameters = initial_weights(Architecture::for_tables(2, 1, 0, coupling), 3, pool).parameters;
  std::fill_n(&parameters[shape_.gammas()], 2, kGamma);
  Index place = shape_.shared();
  for (const double e : normals(shape_.coupling.shared, 4)) {
    shared_.push_back(parameters[place++] += static_cast<float>(deviation / 10 * e));
  }
  parameters_ = {backend, parameters};
}

Element Elements::draw(float x) {
  Element element = {x, narrowed(normals(reference::outputs_of(exact_), engine_()))};
  for (float& output : element.raw) output *= static_cast<float>(deviation_ / kRawScale);
  return element;
}

std::vector<Element> Elements::draw(Index count, float reach) {
  std::vector<Element> elements(count);
  for (Element& element : elements) element = draw(reach * (static_cast<float>(engine_()) * 0x1p-31F - 1));
  return elements;
}

Forward Elements::forward(const std::vector<Element>& elements) const {
  const Tape tape(*this, elements);
  const Batch y(backend_, tape.block.rows, std::vector<float>(2 * elements.size(), NAN));
  const Buffer<float> log_dets(backend_, tape.block.rows);
  tape.kernels->couple(tape.block, tape.views, y.view(), log_dets.view());
  Forward result = {active_of(y, 1 / kGain), widened(log_dets.read())};
  for (double& log_slope : result.log_slopes) log_slope -= 2 * std::log(double{kGain});
  return result;
}

Backward Elements::backward(const std::vector<Element>& elements, float grad_value) const {
  const Tape tape(*this, elements);
  const Index rows = tape.block.rows;
  const Batch grad_y(backend_, rows, std::vector<float>(2 * rows, grad_value / kGain));
  const Batch grad_x(backend_, rows, std::vector<float>(2 * rows, NAN));
  const Batch grad_raw(backend_, rows, std::vector<float>(shape_.outputs * rows, NAN));
  const Buffer<float> grad_parameters(backend_, std::vector<float>(shape_.parameters(), NAN));
  tape.kernels->couple_backward(tape.block, tape.views, grad_y.view(),
                                {grad_x.view(), grad_raw.view(), grad_parameters.view()});

  const std::vector<float> parameters = grad_parameters.read();
  Backward result = {widened(active_of(grad_x)), std::vector<std::vector<double>>(rows),
                     widened(std::span(parameters).subspan(shape_.shared()))};
  Index place = 0;
  for (const float grad_output : grad_raw.read())
    result.grad_r[place++ / shape_.outputs].push_back(grad_output / kRawScale);
  return result;
}

std::vector<float> Elements::inverse(const std::vector<Element>& elements) const {
  const Tape tape(*this, elements);
  tape.kernels->uncouple(tape.block, tape.views);
  return active_of(tape.x);
}

}  // namespace haarflow::testing
