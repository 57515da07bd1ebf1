#include "host/linalg/arrays.hpp"

namespace haarflow {
namespace {

const char* name_of(Memory memory) { return memory == Memory::kHost ? "host memory" : "device memory"; }

}  // namespace

void CallerArrays::add(Array array, std::initializer_list<Index> shape, Index stride, Index extent) {
  const Index count = extent == 0 ? 0 : *shape.begin();
  const Index most = saturated_product(count, std::max(stride, extent));
  if (saturated_product(most, array.element_bytes) == std::numeric_limits<Index>::max())
    refuse("{} would have the shape ({}), which no memory holds", array.name, fmt::join(shape, ", "));
  const Index least = count == 0 ? 0 : (count - 1) * stride + extent;
  if (array.size < least || (array.size > most && !array.is_input)) {
    refuse("{} has {} elements, but needs {}, for the shape ({})", array.name, array.size, least,
           fmt::join(shape, ", "));
  }
  array.size = least;
  if (array.size == 0) return;
  if (array.data == nullptr) refuse("{} is a null pointer", array.name);
  if (reinterpret_cast<std::uintptr_t>(array.data) % array.alignment != 0) {
    refuse("{} is not aligned to {} bytes; copy it to memory that is", array.name, array.alignment);
  }
  for (const Array& other : arrays_) {
    if (array.memory != other.memory) {
      refuse("{} is {}, but {} is {}; give all arrays in one kind", array.name, name_of(array.memory), other.name,
             name_of(other.memory));
    }
    if (!(array.is_input && other.is_input) && std::less()(array.data, other.end()) &&
        std::less()(other.data, array.end())) {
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

Index CallerArrays::chunk_size(Index entries, Index scalar_bytes) const {
  const Backend& backend = *device_.backend;
  const Index least = backend.shares_host_memory() ? device_.pool.size() : 1;
  const Index items =
      std::max(device_.batch_bytes.value_or(backend.batch_bytes()) / (entries * scalar_bytes) / least, Index{1}) *
      least;
  return std::min(items, max_batch(1) / entries);
}

void CallerArrays::in_order(const std::function<void()>& work) const {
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
