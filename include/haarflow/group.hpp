#pragma once

#include <iterator>
#include <optional>
#include <string_view>

namespace haarflow {

/// How rotations are drawn. The first six are groups, with their Haar measure; kSymplectic is the compact one, as
/// complex matrices. The last three are products of cheap real factors, which docs/blocks.md defines.
enum class Group {
  kOrthogonal,
  kUnitary,
  kSpecialOrthogonal,
  kPermutation,
  kSpecialUnitary,
  kSymplectic,
  kHadamard,
  kButterfly,
  kHouseholder
};

/// As `--group` takes them.
inline constexpr const char* kGroupNames[] = {"orthogonal",  "unitary",         "special-orthogonal",
                                              "permutation", "special-unitary", "symplectic",
                                              "hadamard",    "butterfly",       "householder"};

inline constexpr const char* kSweepGroups =
    "orthogonal, unitary, special-orthogonal, permutation, hadamard, butterfly or householder";

/// The other two are only for haar() and expect().
constexpr bool is_for_sweeps(Group group) { return group != Group::kSpecialUnitary && group != Group::kSymplectic; }
constexpr bool is_complex(Group group) { return group == Group::kUnitary || !is_for_sweeps(group); }
constexpr bool is_structured(Group group) { return group >= Group::kHadamard; }
/// Whether it turns a vector into any direction with equal chance, as the paper's theorems need.
constexpr bool is_isotropic(Group group) { return group != Group::kPermutation && !is_structured(group); }

constexpr const char* name_of(Group group) { return kGroupNames[static_cast<int>(group)]; }

constexpr std::optional<Group> group_named(std::string_view name) {
  for (int group = 0; group < std::ssize(kGroupNames); ++group) {
    if (name == kGroupNames[group]) return static_cast<Group>(group);
  }
  return std::nullopt;
}

}  // namespace haarflow
