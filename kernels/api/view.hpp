#pragma once

#include <type_traits>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// A typed, non-owning view of back-end memory. Only that back end may dereference `data`.
template <class T>
struct View {
  T* data = nullptr;
  Index size = 0;

  bool empty() const { return size == 0; }
  View first(Index count) const { return {data, count}; }
  operator View<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, size};
  }
};

}  // namespace haarflow
