#pragma once

#include <sys/mman.h>
#include <deque>
#include "host/core/common.hpp"

namespace haarflow {

/// Collects values whose count is unknown, or only promised by a header, in little more memory than they take. A vector
/// that grows needs up to twice that. Blocks are mapped, since malloc() may keep what is freed.
template <class T>
class Spool {
 public:
  /// `name` is the file's, for the refusal when memory runs out.
  explicit Spool(const std::string& name) : what_(name + ": its next rows") {}

  Index size() const { return size_; }

  void append(std::span<const T> values) {
    while (!values.empty()) {
      const Index used = size_ % kBlockValues;
      if (used == 0) add_block();
      const Index count = std::min(std::ssize(values), kBlockValues - used);
      std::copy_n(values.begin(), count, blocks_.back().get() + used);
      values = values.subspan(count);
      size_ += count;
    }
  }

  /// Gives all the values to `take`, as spans, and frees them as it goes.
  template <class Take>
  void drain(const Take& take) {
    for (; size_ > 0; blocks_.pop_front()) {
      const Index count = std::min(size_, kBlockValues);
      take(std::span<const T>(blocks_.front().get(), count));
      size_ -= count;
    }
  }

  std::vector<T> to_vector() && {
    std::vector<T> values;
    values.reserve(size_);
    drain([&](std::span<const T> block) { values.insert(values.end(), block.begin(), block.end()); });
    return values;
  }

 private:
  static constexpr Index kBlockBytes = 4 << 20;
  static constexpr Index kBlockValues = kBlockBytes / sizeof(T);

  struct Unmap {
    void operator()(T* block) const { ::munmap(block, kBlockBytes); }
  };

  void add_block() {
    constexpr double kMargin = 8;
    if (!blocks_.empty()) check_fits_in_memory(kMargin * kBlockBytes, what_, "give a file with fewer rows");
    void* block = ::mmap(nullptr, kBlockBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) throw RuntimeFailure(what_ + " do not fit in memory; give a file with fewer rows");
    blocks_.emplace_back(static_cast<T*>(block));
  }

  std::string what_;
  std::deque<std::unique_ptr<T, Unmap>> blocks_;
  Index size_ = 0;
};

}  // namespace haarflow
