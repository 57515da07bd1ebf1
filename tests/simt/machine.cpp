#include <algorithm>
#include <utility>

#include "tests/simt/fault.hpp"
#include "tests/simt/machine_state.hpp"

namespace haarflow::simt {
namespace {

std::recursive_mutex machine_mutex;
thread_local int current_card = 0;

Machine*& active_machine() {
  static auto* machine = new Machine({.cards = {{.order = Order::kForward, .shared_fill = kNaNFill},
                                                {.order = Order::kReverse, .shared_fill = kHugeFill},
                                                {.order = Order::kShuffled, .shared_fill = kNaNFill}}});
  return machine;
}

}  // namespace

Machine::Machine(const MachineSpec& spec) : driver_version(spec.driver_version) {
  for (const CardSpec& card : spec.cards) cards.push_back({.spec = card});
}

cudaError_t Machine::driver_status() const {
  if (driver_version / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
  return cards.empty() ? cudaErrorNoDevice : cudaSuccess;
}

bool Machine::is_device_memory(const void* memory) const {
  return std::ranges::any_of(cards, [&](const EmulatedCard& card) { return card.memory.holds(memory, 1); });
}

bool Machine::charge(int card, Index bytes) {
  if (bytes > cards[card].spec.memory_bytes - cards[card].used_bytes) return false;
  cards[card].used_bytes += bytes;
  usage.bytes += bytes;
  usage.peak_bytes = std::max(usage.peak_bytes, usage.bytes);
  return true;
}

bool Machine::must_fail(std::string_view function) {
  if (calls_before_failure < 0 || (!failing_function.empty() && function != failing_function)) return false;
  has_failed = calls_before_failure-- == 0;
  return has_failed;
}

Call::Call() : lock_(machine_mutex), machine_(active_machine()) {}

int Call::ordinal() const { return current_card; }

void Call::make_current(int ordinal) const {
  current_card = ordinal;
  if (!std::exchange(card().has_context, true)) ++machine_->usage.contexts;
}

void Call::require_device(const void* memory, Index bytes, std::string_view what) const {
  if (!card().memory.holds(memory, bytes)) fault(std::string(what) + " is not within memory of the current card");
}

void Call::require_host(const void* memory, std::string_view what) const {
  if (memory == nullptr || machine_->is_device_memory(memory)) fault(std::string(what) + " is not host memory");
}

void Call::require_stream(cudaStream_t stream, std::string_view what) const {
  if (stream == nullptr) fault(std::string(what) + " is on the default stream, which waits for none of ours");
  if (stream->card != ordinal()) fault(std::string(what) + " is on a stream of a card that is not current");
}

TemporaryMachine::TemporaryMachine(const MachineSpec& spec) : machine_(std::make_unique<Machine>(spec)) {
  const Call call;
  previous_ = std::exchange(active_machine(), machine_.get());
  current_card = 0;
}

TemporaryMachine::~TemporaryMachine() {
  const Call call;
  active_machine() = previous_;
  current_card = 0;
  static_cast<void>(cudaGetLastError());
}

Usage TemporaryMachine::usage() const {
  const Call call;
  return machine_->usage;
}

void TemporaryMachine::plan_failure(Index skip, const std::string& function) {
  const Call call;
  machine_->calls_before_failure = skip;
  machine_->failing_function = function;
  machine_->has_failed = false;
}

bool TemporaryMachine::cancel_failure() {
  const Call call;
  machine_->calls_before_failure = -1;
  return machine_->has_failed;
}

}  // namespace haarflow::simt
