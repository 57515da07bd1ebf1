// One call of a batched operation: its checks, and its way through chunks.
#pragma once

#include "host/linalg/arrays.hpp"
#include "host/linalg/builder.hpp"

namespace haarflow::linalg {

/// Writes an operation's Program.
using Recipe = std::function<void(Builder&)>;

class Call {
 public:
  /// `a` is the first input.
  template <class T>
  Call(Device& device, std::string_view function, std::string_view name, const MatrixBatch<T>& a,
       const BatchOptions& options)
      : Call(device, function, {sizeof(decltype(std::abs(T()))) == sizeof(double), !RealScalar<T>}, a.values.memory,
             options) {
    input(name, a);
  }

  template <class T>
  Call& input(std::string_view name, const MatrixBatch<T>& a) {
    return input({name, const_cast<T*>(a.values.data), a.values.size, a.values.memory, a.strides},
                 {a.dim, a.cols.value_or(a.dim)}, a.count);
  }

  /// In the order of the program's writes.
  template <class T>
  Call& output(std::string_view name, const Results<T>& results) {
    given_[arrays_given_++] = {name, results.data, results.size, results.memory, results.strides};
    return *this;
  }

  /// A card first runs `trial` beside the CPU; by default the recipe itself. It has the same steps, but a result that
  /// is unique and that no parameter of the caller's makes trivial.
  void run(const Monitor& monitor, const Recipe& recipe, const Recipe& trial = {});

 private:
  struct Array {
    std::string_view name;
    void* data = nullptr;
    Index size = 0;
    Memory memory = Memory::kHost;
    Strides strides;
    Index count = 0;  ///< Of an input.
  };

  Call(Device& device, std::string_view function, ScalarType type, Memory memory, const BatchOptions& options);
  Call& input(Array array, Shape shape, std::optional<Index> count);
  Operand checked_operand(int place);
  void check_card(const Recipe& trial, const Monitor& monitor) const;
  void run_chunks(const Batch& all, const Monitor& monitor);
  void count_bad_items(std::span<const std::int32_t> status, Index first);

  Device& device_;
  std::string_view function_;
  ScalarType type_;
  CallerArrays arrays_;
  Builder builder_;
  std::array<Array, Batch::kMaxArrays> given_;
  int arrays_given_ = 0;
  int inputs_ = 0;
  Index count_ = 1;
  Index bad_items_ = 0;
  Index first_bad_ = 0;
  std::int32_t first_status_ = kStatusGood;
};

}  // namespace haarflow::linalg
