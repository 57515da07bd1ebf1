// The steps of which every batched operation is made, and a Program of them. A step works on one item's workspace,
// whose matrices are column-major, as LAPACK and cuSOLVER take them. Nothing here depends on the scalar type or the
// back end.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/common/scalar.hpp"

namespace haarflow::linalg {

/// The statuses of haarflow/batched.hpp. A positive one is a pivot.
enum Status : std::int32_t {
  kGood = 0,
  kNotFinite = -1,
  kNotHermitian = -2,
  kNotTriangular = -3,
  kSingular = -4,
  kNotConverged = -5,
  kIndefinite = -6,
  kOverflow = -7
};

/// A matrix of the batch's scalar type: entry (i, j) is cell `offset + i down + j right` of the workspace.
struct Block {
  int offset, rows, cols, down, right;
  int is_conjugated;  ///< Only Multiply, Substitute and the source of Copy heed this.

  HAARFLOW_HD Block part(int i, int j, int height, int width) const {
    return {offset + i * down + j * right, height, width, down, right, is_conjugated};
  }
  HAARFLOW_HD Block transposed() const { return {offset, cols, rows, right, down, is_conjugated}; }
  HAARFLOW_HD Block adjoint() const { return {offset, cols, rows, right, down, 1 - is_conjugated}; }
  /// A library takes such a Block as the transpose of one with this leading dimension.
  HAARFLOW_HD bool is_transposed() const { return down != 1; }
  HAARFLOW_HD int leading() const { return is_transposed() ? down : right; }
  HAARFLOW_HD Block diagonal() const { return {offset, rows < cols ? rows : cols, 1, down + right, 0, is_conjugated}; }
};

/// Consecutive real numbers, from the start of cell `offset`.
struct Reals {
  int offset, size;
};

/// The item's status so far. A step that finds a fault sets it, unless an earlier one has.
inline constexpr int kStatusCell = 0;

/// Of a matrix. kLower and kUpper hold the diagonal, and kBelow and kAbove do not.
enum class Part { kWhole, kLower, kUpper, kBelow, kAbove };

/// The part has the rows of column j from this one on,
HAARFLOW_HD Index first_row(Part part, Index j) { return part == Part::kLower ? j : part == Part::kBelow ? j + 1 : 0; }
/// and before this one.
HAARFLOW_HD Index end_row(Part part, Index j, Index rows) {
  const Index end = part == Part::kUpper ? j + 1 : part == Part::kAbove ? j : rows;
  return end < rows ? end : rows;
}

// To and from the caller's arrays, which Batch::arrays numbers. A bad item is written as NaN, or as -1 if whole.

/// What lies outside the part may be anything afterwards.
struct Read {
  Block to;
  Part part;
  int array;
};
/// With zeros outside the part.
struct Write {
  Block from;
  Part part;
  int array;
};
struct WriteReals {
  Reals from;
  int array;
  int is_whole;  ///< The array holds std::int32_t.
};

// Entry by entry.

enum class Condition { kFinite, kZero, kNotZero };
/// One that would give kNotFinite is of entries as they were read.
struct Check {
  Block a;
  Part part;
  Condition condition;
  Status otherwise;
};
/// By the rule of BatchOptions::tolerance. Each pair of entries becomes its mean, or else the lower one.
struct CheckHermitian {
  double tolerance;
  double harmless;    ///< A gap also passes up to this times the largest entry,
  double least_size;  ///< or times this.
  Block a;
  std::int64_t takes_mean;
};
/// Makes A the Hermitian matrix that has its lower triangle.
struct Mirror {
  Block a;
};
/// Zeros, and `diagonal` on the diagonal.
struct Fill {
  Block a;
  int diagonal;
};
/// With zeros outside the part.
struct Copy {
  Block to, from;
  int sign = 1;
  Part part = Part::kWhole;
};
/// Divides A by `unit`, a power of two near its largest entry. A bad item becomes 0.
struct Normalize {
  Block a;
  Reals unit;
};
struct Rescale {
  Reals values, unit;
};
struct ScaleColumns {
  Block a;
  Reals by;
};
/// A becomes diag(scales) A diag(scales), with a unit diagonal.
struct UnitDiagonal {
  Block a;
  Reals scales;
};
struct ColumnSquares {
  Block a;
  Part part;
  Reals sums;
};

// Short formulas, which are evaluated in double precision.

enum class DeterminantForm { kValue, kSignAndLogarithm, kLogarithmOfSquare };
/// Of the product of `diagonal`, and but for the last form of `sign`.
struct Determinant {
  Block diagonal, value;
  Reals sign, logarithm;
  DeterminantForm form;
};
/// S from the diagonals of A and its factor L, and the sums of squares left of L's diagonal.
struct NonStandardness {
  Block variances, roots;
  Reals squares, result;
};
enum class Function { kPower, kLogarithm, kExponential };
/// Of rising eigenvalues. Those outside its domain make the item bad.
struct ApplyFunction {
  double power;
  Reals values, results;
  Function function;
  int unused = 0;  // A kernel's argument has no padding.
};
/// The reciprocals of the falling singular values above `rtol` times the first, and 0 for the others.
struct InvertValues {
  double rtol;
  Reals values, inverses, rank;
};
/// min(x - floor, 0), in place.
struct Shortfalls {
  double floor;
  Reals values;
};
/// 1 or -1, of the real parts.
struct Signs {
  Block diagonal;
  Reals signs;
};
struct Proximal {
  double gamma;
  Block diagonal;
};

// Those that BLAS and LAPACK have. What they overwrite is not transposed, and no Block of theirs is empty.

/// C = A B, or C -= A B.
struct Multiply {
  Block c, a, b;
  int subtracts;
};
/// The lower triangle becomes L, and the rest anything. Pivots are counted from `pivots_before` + 1.
struct Cholesky {
  Block a;
  int pivots_before;
};
/// [A B] becomes [U L^-1 P B], where P A = L U with partial pivoting, and anything below U. `sign` is det P.
struct Eliminate {
  Block a;
  Reals sign;
};
/// B = T^-1 B.
struct Substitute {
  Block t, b;
  Part part;
  int has_unit_diagonal;
};
/// As xGEQRF.
struct Qr {
  Block a, tau;
};
/// As xUNGQR: A holds the reflectors that go with `tau`, and becomes so many columns of Q.
struct FormQ {
  Block a, tau;
};
/// The sweeps of rotations that are gathered, and then applied to a few rows at a time.
inline constexpr int kGatheredSweeps = 4;
/// Of a normalised Hermitian matrix, which becomes the vectors, or anything. The values rise.
struct Eigh {
  Block a, work;  ///< `work` is n x 3.
  Reals values, real_work;
  int has_vectors;

  static int real_work_size(int n) { return n + kGatheredSweeps * (1 + 2 * n); }
};
/// Of a normalised m x n matrix with m >= n. U starts where A does, and has n or m columns. The values fall.
struct Svd {
  Block a, u, vh, work;  ///< `work` is n x 2.
  Reals values, real_work;
  int has_vectors;

  static int real_work_size(int n) { return n + kGatheredSweeps * (1 + 4 * n); }
};

/// A std::variant that can be a kernel's argument.
template <class... Kinds>
class OneOf {
 public:
  OneOf() = default;
  template <class Kind>
    requires(std::is_same_v<Kind, Kinds> || ...)
  OneOf(const Kind& value) : kind_(place_of<Kind>()) {
    std::memcpy(bytes_, &value, sizeof value);
  }

  /// A visitor that lacks one of the kinds does not compile.
  template <class Visitor>
  HAARFLOW_HD void visit(Visitor&& visitor) const {
    std::int64_t kind = 0;
    static_cast<void>(((kind_ == kind++ && (visitor(*reinterpret_cast<const Kinds*>(bytes_)), true)) || ...));
  }

  /// Null if it holds another kind.
  template <class Kind>
  const Kind* get_if() const {
    constexpr std::int64_t kPlace = place_of<Kind>();
    return kind_ == kPlace ? reinterpret_cast<const Kind*>(bytes_) : nullptr;
  }

 private:
  template <class Kind>
  static constexpr std::int64_t place_of() {
    std::int64_t place = 0;
    static_cast<void>(((std::is_same_v<Kind, Kinds> || (++place, false)) || ...));
    return place;
  }

  std::int64_t kind_ = 0;
  alignas(double) unsigned char bytes_[round_up(sizeof(Svd), sizeof(double))] = {};

  static_assert(((sizeof(Kinds) <= sizeof bytes_) && ...));
};

using Step = OneOf<Read, Write, WriteReals, Check, CheckHermitian, Cholesky, Eliminate, Substitute, Mirror, Fill, Copy,
                   Normalize, Rescale, ScaleColumns, UnitDiagonal, ColumnSquares, Determinant, NonStandardness,
                   ApplyFunction, InvertValues, Shortfalls, Signs, Proximal, Multiply, Qr, FormQ, Eigh, Svd>;

template <class Kind>
concept TransferStep = std::is_same_v<Kind, Read> || std::is_same_v<Kind, Write> || std::is_same_v<Kind, WriteReals>;
template <class Kind>
concept LibraryStep = std::is_same_v<Kind, Multiply> || std::is_same_v<Kind, Cholesky> ||
                      std::is_same_v<Kind, Eliminate> || std::is_same_v<Kind, Substitute> || std::is_same_v<Kind, Qr> ||
                      std::is_same_v<Kind, FormQ> || std::is_same_v<Kind, Eigh> || std::is_same_v<Kind, Svd>;

/// Names a whole program, so that a back end may do the same in a faster way: for L, for one right-hand side of a
/// square or a lower triangular matrix, for an inverse, or for R or both factors of a square one.
enum class Shortcut : std::int64_t { kNone, kCholesky, kSolve, kLowerSolve, kInverse, kR, kQr };

/// One operation on matrices of given sizes. Every fault is found before the first Write.
struct Program {
  static constexpr int kMaxSteps = 28;  ///< A kernel's arguments may take 4096 bytes.

  Step steps[kMaxSteps];
  Shortcut shortcut = Shortcut::kNone;
  int size = 0;
  int cells = 1;   ///< Of the workspace.
  int side = 0;    ///< The shorter side of the first input, with which the work grows,
  int length = 0;  ///< and the longest side of any matrix.

  HAARFLOW_HD const Step* begin() const { return steps; }
  HAARFLOW_HD const Step* end() const { return steps + size; }
};

/// Row-major matrices in the back end's memory, which need only the alignment of a real number. Distances are in
/// elements.
struct Operand {
  void* data = nullptr;
  Index leading = 0;  ///< From row to row.
  Index stride = 0;   ///< From item to item; for an input it may be 0.
};

struct Batch {
  static constexpr int kMaxArrays = 6;

  Index count = 0;  ///< At least 1.
  Index total = 0;  ///< The items of the caller's whole batch, of which this is a chunk.
  Operand arrays[kMaxArrays];
  std::int32_t* status = nullptr;  ///< (count).
};

}  // namespace haarflow::linalg
