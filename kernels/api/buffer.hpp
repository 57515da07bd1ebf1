#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/api/backend.hpp"

namespace haarflow {

/// Owns an uninitialised array in a back end's memory. It must not outlive the back end.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Backend& backend, Index size)
      : memory_(size > 0 ? static_cast<T*>(backend.allocate(bytes(size))) : nullptr, Release{&backend}), size_(size) {}

  /// A copy of `values`, complete on return.
  Buffer(Backend& backend, std::span<const T> values) : Buffer(backend, std::ssize(values)) {
    if (values.empty()) return;
    backend.copy_in(data(), values.data(), bytes(size_));
    backend.wait();
  }

  T* data() const { return memory_.get(); }
  Index size() const { return size_; }
  View<T> view() const { return {data(), size_}; }

  /// Copies the first `out.size()` elements to the host, after all queued work; complete on return.
  void read(std::span<T> out) const {
    if (out.empty()) return;
    Backend& backend = *memory_.get_deleter().backend;
    backend.copy_out(out.data(), data(), bytes(std::ssize(out)));
    backend.wait();
  }

  std::vector<T> read() const {
    std::vector<T> out(size_);
    read(out);
    return out;
  }

 private:
  struct Release {
    Backend* backend;
    void operator()(T* memory) const noexcept { backend->release(memory); }
  };

  static Index bytes(Index size) { return size * Index{sizeof(T)}; }

  std::unique_ptr<T, Release> memory_{nullptr, Release{nullptr}};
  Index size_ = 0;
};

/// A Buffer whose values come back to the host again and again, and the room for them there.
template <class T>
class MirroredBuffer {
 public:
  MirroredBuffer(Backend& backend, Index size)
      : buffer_(backend, size),
        mirror_(size > 0 ? static_cast<T*>(backend.allocate_staging(size * Index{sizeof(T)})) : nullptr,
                Release{&backend}) {}

  View<T> view() const { return buffer_.view(); }

  /// The first `count` elements, after all queued work. They stay as they are until the next call.
  std::span<T> fetch(Index count) const {
    const std::span<T> values(mirror_.get(), count);
    buffer_.read(values);
    return values;
  }

 private:
  struct Release {
    Backend* backend;
    void operator()(T* memory) const noexcept { backend->release_staging(memory); }
  };

  Buffer<T> buffer_;
  std::unique_ptr<T, Release> mirror_;
};

/// Back-end memory that only grows, so that a steady call allocates nothing.
class Scratch {
 public:
  explicit Scratch(Backend& backend) : backend_(backend) {}

  /// Null for no elements. What an earlier call returned may be gone.
  template <class T>
  T* take(Index size) {
    if (const Index bytes = size * Index{sizeof(T)}; bytes > buffer_.size()) {
      buffer_ = {};
      buffer_ = Buffer<std::byte>(backend_, bytes);
    }
    return size > 0 ? reinterpret_cast<T*>(buffer_.data()) : nullptr;
  }

 private:
  Backend& backend_;
  Buffer<std::byte> buffer_;
};

}  // namespace haarflow
