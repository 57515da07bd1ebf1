// The instructions that kernels/cuda/simt.cuh writes in PTX, by the fragment layouts of NVIDIA's PTX manual.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "tests/simt/collectives.hpp"
#include "tests/simt/defects.hpp"

namespace haarflow::gpu {

inline void mma_m8n8k4(double (&c)[2], double a, double b) {
  struct Operands {
    double a, b;
  };
  const Operands* lanes = simt::warp_exchange({__FILE__, __LINE__}, Operands{a, b});
  const unsigned row = simt::lane() / 4;
  for (unsigned e = 0; e < 2; ++e) {
    const unsigned column = simt::lane() % 4 * 2 + e;
    for (unsigned k = 0; k < 4; ++k) c[e] += lanes[4 * row + k].a * lanes[4 * column + k].b;
  }
}

inline void mma_m16n8k8(double (&upper)[2], double (&lower)[2], const double (&a)[4], const double (&b)[2]) {
  struct Operands {
    double a[4], b[2];
  };
  const Operands* lanes = simt::warp_exchange({__FILE__, __LINE__}, Operands{{a[0], a[1], a[2], a[3]}, {b[0], b[1]}});
  const unsigned row = simt::lane() / 4;
  for (unsigned e = 0; e < 2; ++e) {
    const unsigned column = simt::lane() % 4 * 2 + e;
    upper[e] += simt::defects.mma;
    for (unsigned k = 0; k < 8; ++k) {
      const double right = lanes[4 * column + k % 4].b[k / 4];
      upper[e] += lanes[4 * row + k % 4].a[k / 4 * 2] * right;
      lower[e] += lanes[4 * row + k % 4].a[k / 4 * 2 + 1] * right;
    }
  }
}

/// The estimates read and write only the upper word of a double.
inline double upper_word(double a) { return std::bit_cast<double>(std::bit_cast<std::uint64_t>(a) >> 32 << 32); }
inline double estimate_reciprocal(double a) { return upper_word(1 / upper_word(a)); }
inline double estimate_inverse_root(double a) { return upper_word(1 / std::sqrt(upper_word(a))); }

}  // namespace haarflow::gpu
