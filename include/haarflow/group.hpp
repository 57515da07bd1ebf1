#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

namespace haarflow {

/// The group from whose Haar measure rotations are drawn. Only `kUnitary` is complex.
enum class Group { kOrthogonal, kUnitary, kSpecialOrthogonal, kPermutation };

/// The group's name as `--group` takes it.
constexpr const char* name_of(Group group) {
  constexpr const char* kNames[] = {"orthogonal", "unitary", "special-orthogonal", "permutation"};
  return kNames[static_cast<int>(group)];
}

constexpr std::optional<Group> group_named(std::string_view name) {
  for (const Group group : {Group::kOrthogonal, Group::kUnitary, Group::kSpecialOrthogonal, Group::kPermutation}) {
    if (name == name_of(group)) return group;
  }
  return std::nullopt;
}

}  // namespace haarflow
