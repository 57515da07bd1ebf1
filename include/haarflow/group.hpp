#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

namespace haarflow {

/// The group from whose Haar measure rotations are drawn. kSymplectic is the compact one, as complex matrices.
enum class Group { kOrthogonal, kUnitary, kSpecialOrthogonal, kPermutation, kSpecialUnitary, kSymplectic };

/// The last two are only for haar() and expect().
constexpr bool is_for_sweeps(Group group) { return group <= Group::kPermutation; }
constexpr bool is_complex(Group group) { return group == Group::kUnitary || !is_for_sweeps(group); }

/// The group's name as `--group` takes it.
constexpr const char* name_of(Group group) {
  constexpr const char* kNames[] = {"orthogonal",  "unitary",         "special-orthogonal",
                                    "permutation", "special-unitary", "symplectic"};
  return kNames[static_cast<int>(group)];
}

constexpr std::optional<Group> group_named(std::string_view name) {
  for (const Group group : {Group::kOrthogonal, Group::kUnitary, Group::kSpecialOrthogonal, Group::kPermutation,
                            Group::kSpecialUnitary, Group::kSymplectic}) {
    if (name == name_of(group)) return group;
  }
  return std::nullopt;
}

}  // namespace haarflow
