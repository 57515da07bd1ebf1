// A coupling on a back end, one element to a row, with its r given directly and not by a subnet.
#pragma once

#include <random>
#include <vector>

#include "tests/network/models.hpp"

namespace haarflow::testing {

struct Element {
  float x;
  std::vector<float> raw;  ///< r is kRawScale times this.

  std::vector<double> r() const;
  Element at(float place) const { return {place, raw}; }
};

struct Forward {
  std::vector<float> values;
  std::vector<double> log_slopes;
};

/// Of grad_value c(x) - log c'(x), with the same grad_value for each element.
struct Backward {
  std::vector<double> grad_x;
  std::vector<std::vector<double>> grad_r;
  std::vector<double> grad_shared;  ///< Summed over the elements.
};

class Elements {
 public:
  /// Each entry of r will be normal with this deviation. The shared parameters move from their start by a tenth of it.
  Elements(Backend& backend, const Coupling& coupling, double deviation);

  /// With a new r.
  Element draw(float x);
  /// With x uniform within `reach` of 0.
  std::vector<Element> draw(Index count, float reach);

  Forward forward(const std::vector<Element>& elements) const;
  Backward backward(const std::vector<Element>& elements, float grad_value) const;
  /// Takes each x as c(x).
  std::vector<float> inverse(const std::vector<Element>& elements) const;

  const reference::Coupling& exact() const { return exact_; }
  const std::vector<double>& shared() const { return shared_; }
  reference::Point exact_at(double x, const Element& element) const {
    return reference::couple(exact_, x, element.r(), shared_.data());
  }

 private:
  struct Tape;

  Backend& backend_;
  BlockShape shape_;
  reference::Coupling exact_;
  double deviation_;
  std::vector<double> shared_;
  Buffer<float> parameters_;
  std::mt19937 engine_;
};

}  // namespace haarflow::testing
