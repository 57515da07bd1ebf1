// The caller's arrays in one call: their checks, and the order of the work on them.
#pragma once

#include "haarflow/batched.hpp"
#include "host/core/device.hpp"

namespace haarflow {

/// Arrays on a card stay there, however slow its double precision is.
inline Device& device_for(Device& device, Memory memory) {
  return memory == Memory::kDevice ? device : device.for_double_precision();
}

class CallerArrays {
 public:
  /// `function` begins every message.
  CallerArrays(Device& device, std::string_view function, std::optional<void*> stream)
      : device_(device.parts()), function_(function), stream_(stream) {}

  struct Array {
    std::string_view name;
    const std::byte* data;
    Index size;
    Index element_bytes;
    Index alignment;
    Memory memory;
    bool is_input = false;

    const std::byte* end() const { return data + size * element_bytes; }
  };

  /// Throws InvalidArgument unless the array holds `shape[0]` items that lie `stride` elements apart and take `extent`,
  /// lies where it is said to and where the others do, and is apart from them. Inputs may overlap.
  void add(Array array, std::initializer_list<Index> shape, Index stride, Index extent);

  /// An output without gaps.
  template <class T>
  void add(std::string_view name, Span<T> array, std::initializer_list<Index> shape) {
    const Index each = std::reduce(shape.begin() + 1, shape.end(), Index{1}, saturated_product);
    add({name, reinterpret_cast<const std::byte*>(array.data), array.size, sizeof(T), alignof(T), array.memory}, shape,
        each, each);
  }

  template <class... Values>
  [[noreturn]] void refuse(fmt::format_string<Values...> text, Values&&... values) const {
    reject("{}: {}", function_, fmt::format(text, std::forward<Values>(values)...));
  }

  /// Whether the arrays are the host's and the back end is a card, so that each chunk goes through its staging memory.
  bool are_staged() const;

  /// The device's staging memory. What an earlier call returned may be gone.
  template <class T>
  T* staging(Index size) const {
    if (!device_.staging) device_.staging.emplace(*device_.backend);
    return device_.staging->take<T>(size);
  }
  /// The most items of a chunk, if each has so many entries.
  Index chunk_size(Index entries, Index scalar_bytes) const;

  /// Runs `work`, which queues on the back end, in the order that BatchOptions::stream promises. If that throws, all
  /// that it queued is done first, as the caller may then free the arrays.
  void in_order(const std::function<void()>& work) const;

 private:
  static Index saturated_product(Index a, Index b) {
    return __builtin_mul_overflow(a, b, &a) ? std::numeric_limits<Index>::max() : a;
  }

  void check_place(const Array& array) const;
  bool on_device() const { return !arrays_.empty() && arrays_.front().memory == Memory::kDevice; }

  Device::Parts& device_;
  std::string_view function_;
  std::optional<void*> stream_;
  std::vector<Array> arrays_;  ///< Those that are not empty.
};

}  // namespace haarflow
