// Writes a Program: it deals out an item's workspace, and notes the shapes of the outputs.
#pragma once

#include <cfloat>

#include "haarflow/batched.hpp"
#include "host/core/common.hpp"
#include "kernels/api/linalg.hpp"

namespace haarflow::linalg {

/// Of one item in one of the caller's arrays.
struct Shape {
  enum Element { kNumber, kReal, kWhole };

  Index rows = 0;
  Index cols = 0;
  Element element = kNumber;

  Index size() const { return rows * cols; }
  Index element_bytes(ScalarType type) const {
    return element == kNumber ? type.bytes() : element == kReal ? type.real_bytes() : Index{sizeof(std::int32_t)};
  }
};

/// The most entries of any matrix.
inline constexpr Index kMaxEntries = kMaxDim * kMaxDim;

class Builder {
 public:
  /// `function` begins every message.
  Builder(std::string_view function, ScalarType type, const BatchOptions& options)
      : function_(function), type_(type), options_(options) {}

  const BatchOptions& options() const { return options_; }
  double epsilon() const { return type_.is_double ? DBL_EPSILON : FLT_EPSILON; }
  double largest() const { return type_.is_double ? DBL_MAX : FLT_MAX; }
  bool is_double() const { return type_.is_double; }

  const Program& program() const { return program_; }
  /// Of the inputs, and then of the outputs in the order of their writes.
  std::span<const Shape> shapes() const { return {shapes_.data(), static_cast<std::size_t>(arrays_)}; }

  void add_input(Shape shape) {
    if (arrays_ == 0) program_.side = static_cast<int>(std::min(shape.rows, shape.cols));
    shapes_[arrays_++] = shape;
  }
  int rows(int input = 0) const { return static_cast<int>(shapes_[input].rows); }
  int cols(int input = 0) const { return static_cast<int>(shapes_[input].cols); }

  template <class... Values>
  [[noreturn]] void refuse(fmt::format_string<Values...> text, Values&&... values) const {
    reject("{}: {}", function_, fmt::format(text, std::forward<Values>(values)...));
  }

  /// An odd leading dimension spreads a row over the banks and the cache's sets. One of 1 would hide a transposition.
  Block matrix(int rows, int cols) {
    if (Index{rows} * cols > 2 * kMaxEntries) refuse_size(rows, cols);
    const int leading = rows <= 2 ? 2 : rows | 1;
    program_.length = std::max({program_.length, rows, cols});
    return {std::exchange(program_.cells, program_.cells + leading * cols), rows, cols, 1, leading, 0};
  }
  Reals reals(int size) {
    return {std::exchange(program_.cells, program_.cells + static_cast<int>(ceil_div(size, type_.parts()))), size};
  }

  void add(const Step& step) {
    if (program_.size == Program::kMaxSteps) fail_with("{}: the program has too many steps", function_);
    program_.steps[program_.size++] = step;
  }

  void name(Shortcut shortcut) { program_.shortcut = shortcut; }

  /// Returns `to`, which then holds that part of the input.
  Block read(int input, Block to, Part part = Part::kWhole) {
    add(Read{to, part, input});
    conjugate_if(to);
    return to;
  }
  void write(Block from, Part part = Part::kWhole) {
    if (Index{from.rows} * from.cols > kMaxEntries) refuse_size(from.rows, from.cols);
    conjugate_if(from);
    add(Write{from, part, add_output({from.rows, from.cols})});
  }
  void write(Reals from, Shape::Element element = Shape::kReal) {
    add(WriteReals{from, add_output({1, from.size, element}), element == Shape::kWhole ? 1 : 0});
  }

  [[noreturn]] void refuse_size(Index rows, Index cols) const {
    refuse("a matrix of {} x {} is above the limit of {} x {} entries", rows, cols, kMaxDim, kMaxDim);
  }

 private:
  int add_output(Shape shape) {
    shapes_[arrays_] = shape;
    return arrays_++;
  }
  void conjugate_if(Block a) {
    if (type_.is_complex && a.is_conjugated != 0) add(Copy{a, a});
  }

  std::string_view function_;
  ScalarType type_;
  BatchOptions options_;
  Program program_;
  std::array<Shape, Batch::kMaxArrays> shapes_;
  int arrays_ = 0;
};

}  // namespace haarflow::linalg
