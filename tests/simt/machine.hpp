// The emulated machine, as a test sets it up and looks at it.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string>
#include <vector>

#include "kernels/common/scalar.hpp"
#include "tests/simt/scheduler.hpp"

namespace haarflow::simt {

/// Bytes that make every double a NaN, and every integer -1.
inline constexpr unsigned char kNaNFill = 0xFF;
/// Bytes that make every double 1.4e306, which fmax and comparisons do not swallow.
inline constexpr unsigned char kHugeFill = 0x7F;

struct CardSpec {
  std::string name = "Emulated card";
  int major = 9;
  int minor = 0;
  bool has_code = true;  ///< Whether the build's kernels load on it.
  int multiprocessors = 2;
  int double_slowdown = 2;
  int kilohertz = 2'000'000'000;  ///< So that its two multiprocessors outrun any CPU.
  Index plain_shared_bytes = 48 << 10;
  Index max_shared_bytes = 227 << 10;
  Index memory_bytes = Index{16} << 30;
  Order order = Order::kForward;
  unsigned char shared_fill = kNaNFill;
};

struct MachineSpec {
  int driver_version = CUDART_VERSION;  ///< 0 for no driver.
  std::vector<CardSpec> cards = {CardSpec{}};
};

/// The cards of the machine that a program starts with, by ordinal.
enum DefaultCard { kForwardCard, kReverseCard, kShuffledCard };

/// Counts since the machine was made, over all of its cards.
struct Usage {
  Index allocations = 0;
  Index bytes = 0;  ///< Held now, by allocations and by library handles.
  Index peak_bytes = 0;
  Index blocks = 0;       ///< Launched.
  Index submissions = 0;  ///< Kernels, copies, library calls and whole graphs that were given to a stream.
  Index waits = 0;
  Index graph_nodes = 0;      ///< Of the graphs that were made ready to launch.
  Index library_calls = 0;    ///< Of cuBLAS and cuSOLVER.
  Index solver_requests = 0;  ///< For the table of cuSOLVER, which would load it.
  Index contexts = 0;         ///< Cards that have been made current.
  Index open_handles = 0;     ///< Streams, graphs, library handles and locked host memory.
};

struct Machine;

/// Takes the place of the default machine for as long as it lives. Back ends on it must end first.
class TemporaryMachine {
 public:
  explicit TemporaryMachine(const MachineSpec& spec = {});
  TemporaryMachine(const TemporaryMachine&) = delete;
  TemporaryMachine& operator=(const TemporaryMachine&) = delete;
  ~TemporaryMachine();

  Usage usage() const;

  /// Lets `skip` calls pass and fails the next, once. With a `function`, only calls of that name count. Calls that
  /// free something never fail.
  void plan_failure(Index skip, const std::string& function = "");

  /// Drops the plan, and returns whether its failure happened.
  bool cancel_failure();

 private:
  std::unique_ptr<Machine> machine_;
  Machine* previous_;
};

}  // namespace haarflow::simt
