#pragma once

#include <concepts>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// A typed, non-owning view of back-end memory. Only that back end may dereference `data`.
template <class T>
struct View {
  T* data = nullptr;
  Index size = 0;

  bool empty() const { return size == 0; }
  View first(Index count) const { return {data, count}; }
  View part(Index offset, Index count) const { return {data + offset, count}; }
  /// To a read-only view. It is a template because nvcc warns of a conversion from a type to itself.
  template <std::same_as<const T> ReadOnly>
  operator View<ReadOnly>() const {
    return {data, size};
  }
};

}  // namespace haarflow
