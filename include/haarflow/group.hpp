#pragma once

namespace haarflow {

/// The group from whose Haar measure rotations are drawn. Only `kUnitary` is complex.
enum class Group { kOrthogonal, kUnitary, kSpecialOrthogonal, kPermutation };

/// The group's name as `--group` takes it.
constexpr const char* name_of(Group group) {
  constexpr const char* kNames[] = {"orthogonal", "unitary", "special-orthogonal", "permutation"};
  return kNames[static_cast<int>(group)];
}

}  // namespace haarflow
