#include "host/linalg/arrays.hpp"

namespace haarflow {
namespace {

const char* name_of(Memory memory) { return memory == Memory::kHost ? "host memory" : "device memory"; }

/// The product of the extents and `unit`, unless that overflows.
std::optional<Index> product_of(std::initializer_list<Index> shape, Index unit) {
  for (const Index extent : shape) {
    if (__builtin_mul_overflow(unit, extent, &unit)) return std::nullopt;
  }
  return unit;
}

}  // namespace

void CallerArrays::add(const Array& array, Index alignment, std::initializer_list<Index> shape) {
  const std::optional<Index> bytes = product_of(shape, array.element_bytes);
  if (!bytes) refuse("{} would have the shape ({}), which no memory holds", array.name, fmt::join(shape, ", "));
  if (const Index size = *bytes / array.element_bytes; array.size != size) {
    refuse("{} has {} elements, but needs {}, for the shape ({})", array.name, array.size, size,
           fmt::join(shape, ", "));
  }
  if (array.size == 0) return;
  if (array.data == nullptr) refuse("{} is a null pointer", array.name);
  if (reinterpret_cast<std::uintptr_t>(array.data) % alignment != 0) {
    refuse("{} is not aligned to {} bytes; copy it to memory that is", array.name, alignment);
  }
  for (const Array& other : arrays_) {
    if (array.memory != other.memory) {
      refuse("{} is {}, but {} is {}; give all arrays in one kind", array.name, name_of(array.memory), other.name,
             name_of(other.memory));
    }
    if (std::less()(array.data, other.end()) && std::less()(other.data, array.end())) {
      refuse("{} overlaps {}; give it memory of its own", array.name, other.name);
    }
  }
  check_place(array);
  arrays_.push_back(array);
}

void CallerArrays::check_place(const Array& array) const {
  const Backend& backend = *device_.backend;
  if (array.memory == Memory::kDevice && backend.shares_host_memory()) {
    refuse("{} is device memory, but the Device is the CPU; make a Device for that card", array.name);
  }
  const std::string expected = array.memory == Memory::kDevice ? device_.backend->id() : "cpu";
  for (const std::byte* address : {array.data, array.end() - 1}) {
    const std::string owner = backend.owner(address);
    if (owner.empty() || owner == expected) continue;
    if (address != array.data) refuse("{} runs past the end of its memory; check its size", array.name);
    if (owner == "cpu") refuse("{} is not device memory; give it as Memory::kHost", array.name);
    if (expected == "cpu") refuse("{} is memory of {}; give it as Memory::kDevice", array.name, owner);
    refuse("{} is memory of {}, but the Device is {}; make a Device for that card", array.name, owner, expected);
  }
}

bool CallerArrays::are_staged() const { return !on_device() && !device_.backend->shares_host_memory(); }

Index CallerArrays::chunk_size(Index dim, Index scalar_bytes) const {
  const Backend& backend = *device_.backend;
  const Index least = backend.shares_host_memory() ? device_.pool.size() : 1;
  const Index items =
      std::max(device_.batch_bytes.value_or(backend.batch_bytes()) / (dim * dim * scalar_bytes) / least, Index{1}) *
      least;
  return std::min(items, max_batch(dim));
}

void CallerArrays::in_order(const std::function<void()>& work) const {
  if (arrays_.empty()) return;
  Backend& backend = *device_.backend;
  const std::optional<void*> stream = on_device() ? stream_ : std::nullopt;
  try {
    if (stream) backend.wait_for(*stream);
    work();
    if (stream) return backend.signal(*stream);
  } catch (...) {
    backend.wait();
    throw;
  }
  backend.wait();
}

std::shared_ptr<void> allocate_on_device(Device& device, std::int64_t bytes) {
  if (bytes < 0) reject("allocate_on_device: bytes is {}, but must not be negative", bytes);
  return device.parts().backend->allocate_shared(std::max<Index>(bytes, 1));
}

}  // namespace haarflow
