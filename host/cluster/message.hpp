// Messages between ranks, which all run one version on one byte order. They are read in the order of writing.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "haarflow/cluster.hpp"
#include "haarflow/error.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow {

template <class T>
concept PlainBytes = std::is_trivially_copyable_v<T> && !std::is_same_v<T, std::string_view> && !std::is_pointer_v<T> &&
                     !std::is_array_v<T>;

/// Appends plain values, texts, and vectors of plain values.
template <class... Values>
void pack(std::string& message, const Values&... values) {
  const auto put = [&](const void* data, std::size_t bytes) { message.append(static_cast<const char*>(data), bytes); };
  const auto one = [&]<class T>(const T& value) {
    if constexpr (PlainBytes<T>) {
      put(&value, sizeof value);
    } else {
      const std::size_t size = value.size();
      put(&size, sizeof size);
      if (size > 0) put(value.data(), size * sizeof(*value.data()));
    }
  };
  (one(values), ...);
}

template <class... Values>
std::string packed(const Values&... values) {
  std::string message;
  pack(message, values...);
  return message;
}

/// The next message of a rank.
class Unpacker {
 public:
  Unpacker(Ranks& ranks, int from) : message_(ranks.receive(from)) {}

  bool at_end() const { return at_ == message_.size(); }

  /// A std::string_view lives as long as this.
  template <class T>
  T take() {
    if constexpr (PlainBytes<T>) {
      T value;
      std::copy_n(next(1, sizeof value), sizeof value, reinterpret_cast<char*>(&value));
      return value;
    } else {
      const auto size = take<std::size_t>();
      const char* data = next(size, sizeof(typename T::value_type));
      if constexpr (std::is_same_v<typename T::value_type, char>) {
        return T(data, size);
      } else {
        T values(size);
        if (size > 0) std::memcpy(values.data(), data, size * sizeof(values[0]));
        return values;
      }
    }
  }

 private:
  const char* next(std::size_t count, std::size_t bytes_each) {
    if (count > (message_.size() - at_) / bytes_each) {
      throw RuntimeFailure("a message from another rank is cut short; run the same haarflow on every rank");
    }
    at_ += count * bytes_each;
    return message_.data() + at_ - count * bytes_each;
  }

  std::string message_;
  std::size_t at_ = 0;
};

}  // namespace haarflow
