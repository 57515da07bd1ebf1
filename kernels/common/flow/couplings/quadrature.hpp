// Gauss-Legendre rules on [0, 1], found by the compiler.
#pragma once

#include "kernels/common/scalar.hpp"

namespace haarflow::couplings {

struct Node {
  float place;
  float weight;
};

/// The rules of kLeast to kMost nodes. That of n nodes is exact for polynomials below degree 2n.
template <int kLeast, int kMost>
class GaussLegendre {
 public:
  HAARFLOW_HD static const Node* rule(int n) {
    static constexpr Rules kRules = compute();
    return kRules.nodes[n - kLeast];
  }

 private:
  /// It has no constructor, which nvcc 12 would take for a dynamic initialisation.
  struct Rules {
    Node nodes[kMost - kLeast + 1][kMost];
  };

  /// Newton's method falls from the right to the largest root of P_n that has not been divided out.
  HAARFLOW_HD static constexpr Rules compute() {
    Rules rules = {};
    for (int n = kLeast; n <= kMost; ++n) {
      double roots[kMost] = {};
      for (int i = 0; i < n; ++i) {
        double x = i == 0 ? 1 : roots[i - 1] - 1e-3;
        double slope = 0;
        double step = 1;
        while (step > 1e-13) {
          double before = 0;
          double value = 1;
          slope = 0;
          for (int k = 1; k <= n; ++k) {
            const double next = ((2 * k - 1) * x * value - (k - 1) * before) / k;
            slope = k * value + x * slope;
            before = value;
            value = next;
          }
          double poles = 0;
          for (int k = 0; k < i; ++k) poles += 1 / (x - roots[k]);
          step = value / (slope - value * poles);
          x -= step;
        }
        roots[i] = x;
        rules.nodes[n - kLeast][i] = {static_cast<float>((1 - x) / 2),
                                      static_cast<float>(1 / ((1 - x * x) * slope * slope))};
      }
    }
    return rules;
  }
};

}  // namespace haarflow::couplings
