#pragma once

#include <fmt/format.h>

#include <bit>
#include <span>
#include <string>
#include <string_view>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// What precedes a row-major array of `type`, such as "f8", in version 1.0 of .npy: a magic string, the length of the
/// rest in two bytes, and a dictionary padded to a multiple of 64.
inline std::string npy_preamble(std::string_view type, std::span<const Index> shape) {
  constexpr std::string_view kMagic("\x93NUMPY\x01\x00", 8);
  std::string extents;
  for (const Index extent : shape) extents += fmt::format("{}{},", extents.empty() ? "" : " ", extent);
  const std::string dictionary = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}",
                                             std::endian::native == std::endian::big ? '>' : '<', type, extents);
  const Index length = round_up(std::ssize(kMagic) + 2 + std::ssize(dictionary) + 1, 64) - std::ssize(kMagic) - 2;
  return fmt::format("{}{}{}{:<{}}\n", kMagic, static_cast<char>(length % 256), static_cast<char>(length / 256),
                     dictionary, length - 1);
}

}  // namespace haarflow
