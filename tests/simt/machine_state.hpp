// The inside of the emulated machine, shared by the stand-ins of the runtime and of the libraries.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string_view>

#include "tests/simt/machine.hpp"

struct CUgraph_st {  // NOLINT(readability-identifier-naming): the runtime's header names it.
  std::vector<std::function<void()>> nodes;
  bool is_spoilt = false;  ///< By a call that a capture forbids.
};

/// A stream. Its work runs only when it is waited for, which is the latest that a real card may run it.
struct CUstream_st {  // NOLINT(readability-identifier-naming): the runtime's header names it.
  int card;
  std::deque<std::function<void()>> queue;
  std::unique_ptr<CUgraph_st> capture = {};  ///< While there is one, it takes the work.
};

namespace haarflow::simt {

/// One card's memory. New memory holds NaN, and AddressSanitizer forbids it to all but queued work.
class DeviceMemory {
 public:
  void* allocate(Index bytes);
  /// Returns the size of what it freed; 0 if `memory` is not an allocation of this card.
  Index release(void* memory);
  /// Whether one allocation holds all of these bytes. With 0 bytes, the address may be its end.
  bool holds(const void* memory, Index bytes) const;
  void set_accessible(bool accessible) const;

 private:
  std::map<const char*, Index, std::less<>> sizes_;
};

struct EmulatedCard {
  CardSpec spec;
  DeviceMemory memory = {};
  Index used_bytes = 0;
  bool has_context = false;
  std::vector<cudaStream_t> streams = {};
  std::map<const void*, Index> shared_limits = {};  ///< Of the kernels that have opted in.
  std::set<const void*> loaded_kernels = {};
};

struct Machine {
  explicit Machine(const MachineSpec& spec);

  /// What every call that needs a card returns if there is none to be had.
  cudaError_t driver_status() const;
  bool is_device_memory(const void* memory) const;
  /// Adds to the memory in use on a card, or takes from it. Returns false if there is no room.
  bool charge(int card, Index bytes);
  /// Counts a call towards the planned failure, and returns whether this is the one.
  bool must_fail(std::string_view function);

  int driver_version;
  std::vector<EmulatedCard> cards;
  Usage usage;
  Index calls_before_failure = -1;
  std::string failing_function;
  bool has_failed = false;
};

/// The machine, for one call by one host thread.
class Call {
 public:
  Call();

  Machine* operator->() const { return machine_; }

  /// The calling thread's current card.
  int ordinal() const;
  EmulatedCard& card() const { return machine_->cards.at(ordinal()); }
  void make_current(int ordinal) const;

  /// Faults unless the bytes lie in one allocation of the current card.
  void require_device(const void* memory, Index bytes, std::string_view what) const;
  void require_host(const void* memory, std::string_view what) const;
  /// Faults on the default stream, and on that of a card which is not current.
  void require_stream(cudaStream_t stream, std::string_view what) const;

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  Machine* machine_;
};

/// Keeps a failure for cudaGetLastError(), and returns it.
cudaError_t record(cudaError_t status);

/// Gives work to a stream, or to its capture. It fails only in a capture that is spoilt.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
/// For a call that the stream's capture forbids: if there is one, spoils it and fails.
cudaError_t refuse_in_capture(cudaStream_t stream);
/// The same for a call that allocates, frees or loads, which only a relaxed capture allows its thread.
cudaError_t refuse_unsafe_call();

}  // namespace haarflow::simt
