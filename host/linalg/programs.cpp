#include "host/linalg/programs.hpp"

namespace haarflow::linalg {
namespace {

bool is_empty(Block a) { return a.rows == 0 || a.cols == 0; }

int square_size(const Builder& p) {
  if (p.rows() != p.cols()) p.refuse("the matrices are {} x {}, but must be square", p.rows(), p.cols());
  return p.rows();
}

/// The columns of the second input.
int right_hand_sides(const Builder& p) {
  if (p.rows(1) != p.rows()) p.refuse("b has {} rows, but needs the {} of a", p.rows(1), p.rows());
  return p.cols(1);
}

void require_finite(Builder& p, Block a, Part part = Part::kWhole) {
  p.add(Check{a, part, Condition::kFinite, kNotFinite});
}
void require_regular(Builder& p, Block t) { p.add(Check{t.diagonal(), Part::kWhole, Condition::kNotZero, kSingular}); }
void require_in_range(Builder& p, Block x) { p.add(Check{x, Part::kWhole, Condition::kFinite, kOverflow}); }

Block read_finite(Builder& p, int input, Block to) {
  require_finite(p, p.read(input, to));
  return to;
}

/// Leaves the first input in `a`: its lower triangle, or the whole. An operation that errs by ulps of A's norm, or of
/// `least_norm`, gives that; an asymmetry of that size then passes too.
Block read_hermitian(Builder& p, Block a, Part needed = Part::kWhole, std::optional<double> least_norm = {}) {
  const BatchOptions& options = p.options();
  const double tolerance = options.tolerance.value_or(p.is_double() ? 1e-5 : 1e-3);
  if (!(tolerance >= 0)) p.refuse("⟨tolerance⟩ is {}, but must be at least 0", tolerance);
  if (options.uplo) {
    options.uplo == Uplo::kUpper ? p.read(0, a.adjoint(), Part::kUpper) : p.read(0, a, Part::kLower);
    require_finite(p, a, Part::kLower);
    if (needed == Part::kWhole) p.add(Mirror{a});
  } else {
    p.read(0, a);
    // The mean, as one triangle of a computed inverse can be indefinite where the two together are not.
    const double harmless = least_norm && !options.tolerance ? 4 * a.rows * p.epsilon() : 0;
    p.add(CheckHermitian{tolerance, harmless, least_norm.value_or(0), a, options.tolerance ? 0 : 1});
  }
  return a;
}

Block read_hermitian(Builder& p, Part needed = Part::kWhole, std::optional<double> least_norm = {}) {
  return read_hermitian(p, p.matrix(square_size(p), p.cols()), needed, least_norm);
}

Block product(Builder& p, Block a, Block b) {
  const Block c = p.matrix(a.rows, b.cols);
  p.add(is_empty(a) || is_empty(b) ? Step(Fill{c, 0}) : Multiply{c, a, b, 0});
  return c;
}

void subtract_product(Builder& p, Block c, Block a, Block b) {
  if (!is_empty(a) && !is_empty(b)) p.add(Multiply{c, a, b, 1});
}

/// V diag(values) V*, exactly Hermitian.
Block congruence(Builder& p, Block v, Reals values) {
  const Block scaled = p.matrix(v.rows, v.cols);
  p.add(Copy{scaled, v});
  p.add(ScaleColumns{scaled, values});
  const Block result = product(p, scaled, v.adjoint());
  p.add(Mirror{result});
  return result;
}

void substitute(Builder& p, Block t, Part part, Block b, bool has_unit_diagonal = false) {
  if (!is_empty(b)) p.add(Substitute{t, b, part, has_unit_diagonal ? 1 : 0});
}

void factor_cholesky(Builder& p, Block a, int pivots_before = 0) {
  if (!is_empty(a)) p.add(Cholesky{a, pivots_before});
}

/// Returns det P.
Reals eliminate(Builder& p, Block a) {
  const Reals sign = p.reals(1);
  if (!is_empty(a)) p.add(Eliminate{a, sign});
  return sign;
}

/// Writes A^-1 B for [A B].
void write_solution(Builder& p, Block both) {
  const Block u = both.part(0, 0, both.rows, both.rows), x = both.part(0, both.rows, both.rows, both.cols - both.rows);
  eliminate(p, both);
  require_regular(p, u);
  substitute(p, u, Part::kUpper, x);
  require_in_range(p, u.diagonal());
  require_in_range(p, x);
  p.write(x);
}

/// The triangle that the first input holds, with that part in `part`.
Block read_triangle(Builder& p, Part& part, bool has_unit_diagonal) {
  const bool is_upper = p.options().uplo == Uplo::kUpper;
  part = is_upper ? Part::kUpper : Part::kLower;
  const Block t = p.read(0, p.matrix(square_size(p), p.cols()), part);
  require_finite(p, t, !has_unit_diagonal ? part : is_upper ? Part::kAbove : Part::kBelow);
  return t;
}

Part other_part(Part part) { return part == Part::kLower ? Part::kUpper : Part::kLower; }

/// Returns the values.
Reals decompose_hermitian(Builder& p, Block a, bool has_vectors) {
  const Reals values = p.reals(a.rows), unit = p.reals(1);
  if (is_empty(a)) return values;
  p.add(Normalize{a, unit});
  p.add(Eigh{a, p.matrix(a.rows, 3), values, p.reals(Eigh::real_work_size(a.rows)), has_vectors ? 1 : 0});
  p.add(Rescale{values, unit});
  return values;
}

/// A = U diag(s) V*.
struct Singular {
  Block u, vh;
  Reals s;
};

/// Of the first input. Without a mode there are no vectors. A wide matrix is decomposed as its adjoint.
Singular decompose(Builder& p, std::optional<SvdMode> mode) {
  const bool is_wide = p.rows() < p.cols();
  const int m = std::max(p.rows(), p.cols()), n = std::min(p.rows(), p.cols());
  Block u = p.matrix(m, mode == SvdMode::kFull ? m : n);
  const Block a = u.part(0, 0, m, n);
  if (p.options().uplo) {
    square_size(p);
    read_hermitian(p, a);
  } else {
    read_finite(p, 0, is_wide ? a.adjoint() : a);
  }
  const Block vh = mode ? p.matrix(n, n) : a;
  const Reals s = p.reals(n), unit = p.reals(1);
  if (n == 0) {
    p.add(Fill{u, 1});
  } else {
    p.add(Normalize{a, unit});
    // A tall matrix is first reduced to its R. That spares its rows the rotations, and cuSOLVER a workspace of m².
    const bool is_tall = mode != SvdMode::kFull && m >= std::max(4 * n, 32);
    const Block core = is_tall ? p.matrix(n, n) : a, tau = p.matrix(n, is_tall ? 1 : 0);
    if (is_tall) p.add(Qr{a, tau});
    if (is_tall) p.add(Copy{core, a.part(0, 0, n, n), 1, Part::kUpper});
    p.add(Svd{core, is_tall ? core : u, vh, p.matrix(n, 2), s, p.reals(Svd::real_work_size(n)), mode ? 1 : 0});
    if (is_tall && mode) {
      p.add(FormQ{a, tau});
      u = product(p, a, core);
    }
    p.add(Rescale{s, unit});
  }
  return is_wide ? Singular{vh.adjoint(), u.adjoint(), s} : Singular{u, vh, s};
}

/// Multiplies V by the pseudoinverse of diag(s). Returns the rank.
Reals divide_by_values(Builder& p, const Singular& a) {
  // NumPy's max(m, n) epsilons would drop real columns of a tall matrix in single precision.
  const double length = std::max(p.rows(), p.cols()), side = a.s.size;
  const double rtol =
      p.options().rtol.value_or(std::max({p.is_double() ? length : std::sqrt(length), side, 4.5}) * p.epsilon());
  if (!(rtol >= 0)) p.refuse("⟨rtol⟩ is {}, but must be at least 0", rtol);
  const Reals inverses = p.reals(a.s.size), rank = p.reals(1);
  p.add(InvertValues{rtol, a.s, inverses, rank});
  p.add(ScaleColumns{a.vh.adjoint(), inverses});
  return rank;
}

/// The blocks of a Hermitian matrix, with the passive coordinates first.
struct Blocks {
  Block passive, above, below, active;

  Blocks(const Builder& p, Block a) {
    const Index given = p.options().active.value_or(a.rows / 2);
    if (given < (p.options().active ? 1 : 0) || (given >= a.rows && p.options().active))
      p.refuse("active (at dimension {}) is {}, but must be from 1 to {}", a.rows, given, a.rows - 1);
    const int last = static_cast<int>(given), first = a.rows - last;
    passive = a.part(0, 0, first, first);
    above = a.part(0, first, first, last);
    below = a.part(first, 0, last, first);
    active = a.part(first, first, last, last);
  }
};

/// Leaves L with A_pp = L L*, X = L^-1 A_pa above the diagonal, and the Schur complement A_aa - X* X.
void eliminate_passive(Builder& p, const Blocks& a) {
  factor_cholesky(p, a.passive);
  substitute(p, a.passive, Part::kLower, a.above);
  subtract_product(p, a.active, a.above.adjoint(), a.above);
  p.add(Mirror{a.active});
}

void check_parameter(const Builder& p, std::string_view name, double value, bool is_valid, std::string_view wanted) {
  if (!is_valid || !(value <= p.largest())) p.refuse("{} is {}, but must be finite and {}", name, value, wanted);
}

}  // namespace

void solve(Builder& p) {
  const int n = square_size(p), sides = right_hand_sides(p);
  if (sides == 1) p.name(Shortcut::kSolve);
  const Block both = p.matrix(n, n + sides);
  p.read(0, both.part(0, 0, n, n));
  p.read(1, both.part(0, n, n, sides));
  require_finite(p, both);
  write_solution(p, both);
}

void inv(Builder& p) {
  const int n = square_size(p);
  p.name(Shortcut::kInverse);
  const Block both = p.matrix(n, 2 * n);
  read_finite(p, 0, both.part(0, 0, n, n));
  p.add(Fill{both.part(0, n, n, n), 1});
  write_solution(p, both);
}

void determinant(Builder& p, DeterminantForm form) {
  const Block a = read_finite(p, 0, p.matrix(square_size(p), p.cols())), value = p.matrix(1, 1);
  const Reals logarithm = p.reals(1);
  p.add(Determinant{a.diagonal(), value, eliminate(p, a), logarithm, form});
  p.write(value);
  if (form == DeterminantForm::kSignAndLogarithm) p.write(logarithm);
}

void solve_triangular(Builder& p, TriangularForm form) {
  Part part = Part::kLower;
  const Block t = read_triangle(p, part, form.unit_diagonal);
  const Block x = read_finite(p, 1, p.matrix(t.rows, right_hand_sides(p)));
  if (!form.unit_diagonal) require_regular(p, t);
  if (form.transpose == Transpose::kNo) {
    if (x.cols == 1 && part == Part::kLower && !form.unit_diagonal) p.name(Shortcut::kLowerSolve);
    substitute(p, t, part, x, form.unit_diagonal);
  } else {
    substitute(p, form.transpose == Transpose::kPlain ? t.transposed() : t.adjoint(), other_part(part), x,
               form.unit_diagonal);
  }
  require_in_range(p, x);
  p.write(x);
}

void cho_solve(Builder& p) {
  Part part = Part::kLower;
  const Block t = read_triangle(p, part, false);
  const Block x = read_finite(p, 1, p.matrix(t.rows, right_hand_sides(p)));
  require_regular(p, t);
  const Block l = part == Part::kLower ? t : t.adjoint();
  substitute(p, l, Part::kLower, x);
  substitute(p, l.adjoint(), Part::kUpper, x);
  require_in_range(p, x);
  p.write(x);
}

void qr(Builder& p, QrMode mode) {
  const int m = p.rows(), n = p.cols(), k = std::min(m, n);
  const int inner = mode == QrMode::kComplete ? m : k;
  const Block both = p.matrix(m, std::max(n, inner));
  const Block a = read_finite(p, 0, both.part(0, 0, m, n)), q = both.part(0, 0, m, inner), tau = p.matrix(k, 1);
  if (m == n) p.name(mode == QrMode::kR ? Shortcut::kR : Shortcut::kQr);
  if (k > 0) p.add(Qr{a, tau});
  p.add(Check{a, Part::kUpper, Condition::kFinite, kOverflow});
  p.write(a.part(0, 0, inner, n), Part::kUpper);
  if (mode == QrMode::kR) return;
  p.add(k > 0 ? Step(FormQ{q, tau}) : Fill{q, 1});
  p.write(q);
}

void svd(Builder& p, SvdMode mode) {
  const Singular a = decompose(p, mode);
  p.write(a.u);
  p.write(a.s);
  p.write(a.vh);
}

void svdvals(Builder& p) { p.write(decompose(p, std::nullopt).s); }

void pinv(Builder& p) {
  const Singular a = decompose(p, SvdMode::kReduced);
  divide_by_values(p, a);
  const Block inverse = product(p, a.vh.adjoint(), a.u.adjoint());
  require_in_range(p, inverse);
  p.write(inverse);
}

void lstsq(Builder& p) {
  const Block b = read_finite(p, 1, p.matrix(p.rows(), right_hand_sides(p)));
  const Singular a = decompose(p, SvdMode::kReduced);
  const Reals rank = divide_by_values(p, a), residuals = p.reals(b.cols);
  const Block x = product(p, a.vh.adjoint(), product(p, a.u.adjoint(), b));
  require_in_range(p, x);
  // A is read again, over the larger of its factors.
  const Block again = p.rows() < p.cols() ? a.vh : a.u;
  p.options().uplo ? read_hermitian(p, again) : p.read(0, again);
  subtract_product(p, b, again, x);
  p.add(ColumnSquares{b, Part::kWhole, residuals});
  p.write(x);
  p.write(residuals);
  p.write(rank, Shape::kWhole);
  p.write(a.s);
}

void polar(Builder& p, PolarSide side) {
  const Singular a = decompose(p, SvdMode::kReduced);
  const Block positive = congruence(p, side == PolarSide::kLeft ? a.u : a.vh.adjoint(), a.s);
  require_in_range(p, positive);
  p.write(product(p, a.u, a.vh));
  p.write(positive);
}

void eigh(Builder& p, bool has_vectors) {
  const Block a = read_hermitian(p, Part::kWhole, 0);
  p.write(decompose_hermitian(p, a, has_vectors));
  if (has_vectors) p.write(a);
}

void hermitian_function(Builder& p, MatrixFunction function, double power, bool with_eigh) {
  if (!is_finite(power)) p.refuse("power is {}, but must be finite", power);
  // exp A is I + A near 0, as at the end of an iteration, where rounding leaves no symmetry and does not matter.
  const Block a = read_hermitian(p, Part::kWhole, function == MatrixFunction::kExponential ? 1 : 0);
  const Reals values = decompose_hermitian(p, a, true);
  const Reals mapped = p.reals(values.size);
  p.add(ApplyFunction{power, values, mapped,
                      function == MatrixFunction::kPower       ? Function::kPower
                      : function == MatrixFunction::kLogarithm ? Function::kLogarithm
                                                               : Function::kExponential});
  const Block result = congruence(p, a, mapped);
  require_in_range(p, result);
  p.write(result);
  if (!with_eigh) return;
  p.write(values);
  p.write(a);
}

void cholesky(Builder& p) {
  if (p.options().uplo != Uplo::kUpper) p.name(Shortcut::kCholesky);
  const Block a = read_hermitian(p, Part::kLower);
  factor_cholesky(p, a);
  p.options().uplo == Uplo::kUpper ? p.write(a.adjoint(), Part::kUpper) : p.write(a, Part::kLower);
}

void logdet(Builder& p) {
  const Block a = read_hermitian(p, Part::kLower);
  const Reals logarithm = p.reals(1);
  factor_cholesky(p, a);
  p.add(Determinant{a.diagonal(), {}, {}, logarithm, DeterminantForm::kLogarithmOfSquare});
  p.write(logarithm);
}

void schur_complement(Builder& p) {
  const Blocks a(p, read_hermitian(p));
  eliminate_passive(p, a);
  require_in_range(p, a.active);
  p.write(a.active);
}

void whiten(Builder& p) {
  const Block covariance = read_hermitian(p), coupling = p.matrix(p.rows(), p.cols());
  const Blocks a(p, covariance), c(p, coupling);
  const Reals scales = p.reals(p.rows());
  // The coupling's memory keeps A_pp, and then serves to find out whether the complement is positive definite.
  p.add(Copy{c.passive, a.passive});
  eliminate_passive(p, a);
  p.add(Copy{c.active, a.active});
  factor_cholesky(p, c.active, a.passive.rows);
  substitute(p, a.passive.adjoint(), Part::kUpper, a.above);
  p.add(Copy{a.passive, c.passive});
  // C = diag(scales) [I 0; -A_ap A_pp^-1 I].
  p.add(Fill{coupling, 1});
  p.add(Copy{c.below, a.above.adjoint(), -1});
  p.add(Fill{a.below, 0});
  p.add(UnitDiagonal{covariance, scales});
  p.add(ScaleColumns{coupling.transposed(), scales});
  p.write(covariance);
  p.write(coupling);
}

void non_standardness(Builder& p) {
  const Block a = read_hermitian(p, Part::kLower), variances = p.matrix(a.rows, 1);
  const Reals squares = p.reals(a.rows), s = p.reals(1);
  p.add(Copy{variances, a.diagonal()});
  factor_cholesky(p, a);
  p.add(ColumnSquares{a.transposed(), Part::kAbove, squares});
  p.add(NonStandardness{variances, a.diagonal(), squares, s});
  p.write(s);
}

void clamp_singular_values(Builder& p, double floor) {
  check_parameter(p, "floor", floor, floor >= 0, "at least 0");
  const Block c = p.read(0, p.matrix(square_size(p), p.cols()));
  const Singular a = decompose(p, SvdMode::kReduced);
  p.add(Shortfalls{floor, a.s});
  p.add(ScaleColumns{a.u, a.s});
  subtract_product(p, c, a.u, a.vh);
  p.write(c);
}

void entropy_prox(Builder& p, double gamma) {
  check_parameter(p, "gamma", gamma, gamma > 0, "positive");
  const Block c = read_finite(p, 0, p.matrix(square_size(p), p.cols()));
  p.add(Check{c, Part::kAbove, Condition::kZero, kNotTriangular});
  p.add(Proximal{gamma, c.diagonal()});
  p.write(c);
}

}  // namespace haarflow::linalg
