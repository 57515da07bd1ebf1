"""The derivative of each batched operation, once for PyTorch and JAX.

A rule takes the gradients of the results to those of the inputs, in PyTorch's convention for complex numbers. It is
linear in them, and applies only the framework's own products and sums to them. So each framework can transpose it
into forward mode, and differentiate it again. Every factorisation in a rule is one of our operations.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ._operation import FUNCTIONS, Array, Options, Shape, settle_types, stacks_of


class Framework(Protocol):
    """What differs between the two."""

    xp: Any
    """The module with `where`, `tril` and the like."""

    def type_name(self, x: Array) -> str: ...
    def converted(self, x: Array, type_name: str, shape: Shape) -> Array: ...
    def arange(self, size: int, like: Array) -> Array: ...
    def differentiable(self, operation: str, inputs: Sequence[Array], options: Options) -> list[Array]: ...


def apply(framework: Framework, operation: str, arrays: Sequence[Array], options: Options) -> list[Array]:
    """Leaves the promotion and the broadcast to the framework, so that a rule meets one type and one batch."""
    options = dict(options)
    if operation in FUNCTIONS:
        options["with_eigh"] = True
    items, shapes = stacks_of(operation, [tuple(array.shape) for array in arrays])
    same, _ = settle_types([framework.type_name(array) for array in arrays], shapes[0][-1], options)
    inputs = [
        framework.converted(array[:, None] if array.ndim == 1 else array, same, items + shape[-2:])
        for array, shape in zip(arrays, shapes, strict=True)
    ]
    results = framework.differentiable(operation, inputs, options)
    if "with_eigh" in options:
        del results[1:3]
    if arrays[-1].ndim == 1:
        results[0] = results[0][..., 0]
    return results


def adjoint(x: Array) -> Array:
    return x.conj().mT


def hermitian_part(x: Array) -> Array:
    return (x + adjoint(x)) / 2


def _rows(x: Array) -> Array:
    return x[..., :, None]


def _columns(x: Array) -> Array:
    return x[..., None, :]


def _each(x: Array) -> Array:
    return x[..., None, None]


@dataclass
class Point:
    """Where an operation is differentiated."""

    framework: Framework
    operation: str
    options: Options
    inputs: Sequence[Array]
    outputs: Sequence[Array]

    def __post_init__(self) -> None:
        self.xp = self.framework.xp
        self.a = self.inputs[0]
        self.is_complex = self.framework.type_name(self.a).startswith("complex")

    def gradients(self, given: Sequence[Array | None]) -> list[Array]:
        """Of the inputs. `given` has those of the outputs, with None for zeros."""
        if self.operation not in (*FUNCTIONS, "eigh", "svd"):
            given = self.or_zeros(given)
        found = _RULES[self.operation](self, *given[: len(given) - ("gives_status" in self.options)])
        results = list(found) if isinstance(found, tuple) else [found]
        if self.operation in _HERMITIAN or ("upper" in self.options and self.operation in _MAY_BE_HERMITIAN):
            results[0] = self._as_read(hermitian_part(results[0]))
        if self.operation in ("logdet", "non_standardness", "schur_complement", "eigenvalues", "svdvals", "det"):
            # These rules do not use the result, which alone shows a bad item.
            is_bad = self.xp.isnan(self.outputs[0])
            while is_bad.ndim > self.a.ndim - 2:
                is_bad = is_bad.any(-1)
            results[0] = results[0] * _each(self.xp.where(is_bad, math.nan, 1.0))
        return results

    def or_zeros(self, given: Sequence[Array | None]) -> list[Array]:
        return [self.xp.zeros_like(x) if g is None else g for g, x in zip(given, self.outputs, strict=False)]

    def call(self, operation: str, *inputs: Array, **options: Any) -> list[Array]:
        kept = {name: self.options[name] for name in ("backend", "threads")}
        return self.framework.differentiable(operation, inputs, {**kept, "unchecked": True, **options})

    def eye(self, size: int) -> Array:
        """A mask."""
        places = self.framework.arange(size, self.a)
        return _rows(places) == places

    def identity(self, like: Array) -> Array:
        return self.xp.zeros_like(like) + self.eye(like.shape[-1])

    def inverse(self, x: Array) -> Array:
        return self.call("inv", x)[0]

    def triangle_inverse(self, x: Array, **options: Any) -> Array:
        return self.call("solve_triangular", x, self.identity(x), **options)[0]

    def matrix(self) -> Array:
        """The first input, as the operation takes it."""
        if self.operation not in _HERMITIAN and "upper" not in self.options:
            return self.a
        if not self._reads_one_triangle():
            return hermitian_part(self.a)
        lower = self.xp.tril(adjoint(self.a) if self.options.get("upper") else self.a)
        return hermitian_part(lower + self.xp.tril(lower, -1))

    def reciprocal(self, x: Array, at_zero: Array | float = 0.0) -> Array:
        return self.xp.where(x == 0, at_zero, 1 / self.xp.where(x == 0, 1, x))

    def reciprocal_gaps(self, values: Array) -> Array:
        """1 / (x_j - x_i), and 0 on the diagonal.

        Between equal values it is 0 too, which holds their vectors still. That would make a second derivative wrong,
        so inside another operation's rule it is NaN.
        """
        gaps = _columns(values) - _rows(values)
        is_inner = "is_inner" in self.options or self.operation in FUNCTIONS
        return self.xp.where(self.eye(values.shape[-1]), 0, self.reciprocal(gaps, math.nan if is_inner else 0.0))

    def tie_breaker(self, values: Array) -> Array:
        """1 for each item, with no finite derivative where two sorted values are equal, and else with 0."""
        gaps = abs(values[..., 1:] - values[..., :-1])
        steep = self.xp.where(gaps == 0, self.xp.sqrt(self.xp.where(gaps == 0, gaps, 1)), 0)
        return _each(1 + steep.sum(-1))

    def _reads_one_triangle(self) -> bool:
        return "upper" in self.options or ("tolerance" in self.options and "is_rounded" not in self.options)

    def _as_read(self, gradient: Array) -> Array:
        if not self._reads_one_triangle():
            return gradient
        lower = self.xp.tril(gradient) + self.xp.tril(gradient, -1)
        return adjoint(lower) if self.options.get("upper") else lower


# Square matrices.


def _of_solution(inverse: Array, x: Array, g: Array) -> tuple[Array, Array]:
    of_b = adjoint(inverse) @ g
    return -of_b @ adjoint(x), of_b


def _solve(p: Point, g: Array) -> tuple[Array, Array]:
    return _of_solution(p.inverse(p.a), p.outputs[0], g)


def _inv(p: Point, g: Array) -> Array:
    return _of_solution(p.outputs[0], p.outputs[0], g)[0]


def _det(p: Point, g: Array) -> Array:
    """The adjugate: det A times the inverse, or by the SVD where the determinant is 0 or out of range."""
    xp, n, value = p.xp, p.a.shape[-1], p.outputs[0]
    is_regular = _each((abs(value) >= xp.finfo(value.dtype).tiny) & xp.isfinite(value))
    # Each branch gets a harmless matrix where it is not taken, or its derivative there would be NaN.
    harmless = p.identity(p.a) * (1 + p.framework.arange(n, p.a))
    by_inverse = adjoint(xp.where(is_regular, _each(value), 0) * p.inverse(xp.where(is_regular, p.a, harmless)))
    u, s, vh = p.call("svd", xp.where(is_regular, harmless, p.a), mode=0, is_inner=True)
    others = xp.where(p.eye(n), 1, _columns(xp.where(is_regular[..., 0], 1, s))).prod(-1)
    by_svd = _each(p.call("det", u @ vh)[0].conj()) * (u * _columns(others) @ vh)
    if p.is_complex:  # The phase between the vectors of a value of 0 has no derivative.
        by_svd = by_svd * p.tie_breaker(xp.concatenate([s[..., -1:], xp.zeros_like(s[..., -1:])], -1))
    return _each(g) * xp.where(is_regular, by_inverse, by_svd)


def _slogdet(p: Point, of_sign: Array, of_logarithm: Array) -> Array:
    if p.is_complex:
        of_logarithm = of_logarithm + 1j * (of_sign * p.outputs[0].conj()).imag
    return _each(of_logarithm) * adjoint(p.inverse(p.a))


def _solve_triangular(p: Point, g: Array) -> tuple[Array, Array]:
    form = {name: p.options[name] for name in ("upper", "mode", "unit_diagonal")}
    of_a, of_b = _of_solution(p.triangle_inverse(p.a, **form), p.outputs[0], g)
    of_a = of_a if form["mode"] == 0 else of_a.mT if form["mode"] == 1 else adjoint(of_a)
    skipped = int(form["unit_diagonal"])
    return p.xp.triu(of_a, skipped) if form["upper"] else p.xp.tril(of_a, -skipped), of_b


def _cho_solve(p: Point, g: Array) -> tuple[Array, Array]:
    xp, upper = p.xp, p.options["upper"]
    of_a, of_b = _of_solution(p.call("cho_solve", p.a, p.identity(p.a), upper=upper)[0], p.outputs[0], g)
    of_a = of_a + adjoint(of_a)
    return xp.triu(xp.triu(p.a) @ of_a) if upper else xp.tril(of_a @ xp.tril(p.a)), of_b


# Matrices of any shape.


def _reduce(q: Array, g: Array, k: int) -> tuple[Array, Array]:
    """The first k columns of a unitary Q. The others turn just as far as they must to stay orthogonal to those."""
    if q.shape[-1] == k:
        return q, g
    return q[..., :k], g[..., :k] - q[..., k:] @ (adjoint(g[..., k:]) @ q[..., :k])


def _qr(p: Point, of_q: Array, of_r: Array) -> Array:
    xp, k = p.xp, min(p.a.shape[-2:])
    q, r = p.outputs[:2]
    if p.options["mode"] == 2:
        q = p.call("qr", p.a, mode=0)[0]
        of_q = xp.zeros_like(q)
    q, of_q = _reduce(q, of_q, k)
    left, of_left, of_right = r[..., :k, :k], of_r[..., :k, :k], of_r[..., :k, k:]
    of_q = of_q + p.a[..., k:] @ adjoint(of_right)
    lower = xp.tril(left @ adjoint(of_left) - adjoint(of_q) @ q)
    inner = hermitian_part(lower + xp.tril(lower, -1))
    of_first = (of_q + q @ inner) @ adjoint(p.triangle_inverse(left, upper=True, mode=0, unit_diagonal=False))
    return xp.concatenate([of_first, q @ of_right], -1)


def _outside(u: Array, vh: Array, of_u: Array, of_vh: Array) -> Array:
    """The share of a gradient that lies outside the span of U, or of V."""
    if u.shape[-2] > u.shape[-1]:
        return (of_u - u @ (adjoint(u) @ of_u)) @ vh
    return u @ (of_vh - (of_vh @ adjoint(vh)) @ vh) if vh.shape[-1] > vh.shape[-2] else 0


def _svd(p: Point, of_u: Array | None, of_s: Array | None, of_vh: Array | None) -> Array:
    u, s, vh = p.outputs[:3]
    k, has_vectors = s.shape[-1], of_u is not None or of_vh is not None
    of_u, of_s, of_vh = p.or_zeros([of_u, of_s, of_vh])
    if not has_vectors:
        return u[..., :k] * _columns(of_s) @ vh[..., :k, :] * p.tie_breaker(s)
    u, of_u = _reduce(u, of_u, k)
    v, of_v = _reduce(adjoint(vh), adjoint(of_vh), k)
    left, right = adjoint(u) @ of_u, adjoint(v) @ of_v
    left, right = (left - adjoint(left)) / 2, (right - adjoint(right)) / 2
    inner = (left + right) * p.reciprocal_gaps(s) + (left - right) * p.reciprocal(_rows(s) + _columns(s))
    inner = inner + p.xp.where(p.eye(s.shape[-1]), _rows(of_s), 0)
    inverse = _columns(p.reciprocal(s))
    outside = _outside(u, adjoint(v), of_u * inverse, adjoint(of_v * inverse))
    return (u @ inner @ adjoint(v) + outside) * p.tie_breaker(s)


def _inner_svd(p: Point) -> list[Array]:
    return p.call("svd", p.matrix(), mode=0, is_inner=True)


def _svdvals(p: Point, g: Array) -> Array:
    u, _, vh = _inner_svd(p)
    return u * _columns(g) @ vh


def _of_singular_function(p: Point, svd: Sequence[Array], f: Array, differences: Array | float, g: Array) -> Array:
    """For U diag(f) V*, where `differences` is (f_i - f_j) / (s_i - s_j)."""
    u, s, vh = svd
    of_u = g @ adjoint(vh)
    inner = adjoint(u) @ of_u
    even = hermitian_part(inner)
    inner = even * differences + (inner - even) * ((_rows(f) + _columns(f)) * p.reciprocal(_rows(s) + _columns(s)))
    ratios = f * p.reciprocal(s)
    return u @ inner @ vh + _outside(u, vh, of_u * _columns(ratios), _rows(ratios) * (adjoint(u) @ g))


def _of_pseudoinverse(p: Point, svd: Sequence[Array], is_kept: Array, g: Array) -> Array:
    """It holds for values that are dropped and not zero too."""
    largest = svd[1][..., :1].sum(-1)
    unit = _each(p.xp.where(largest > 0, largest, 1))  # It keeps f_i f_j in range.
    s = svd[1] / unit[..., 0]
    f = p.reciprocal(p.xp.where(is_kept, s, 0))
    across = (_rows(f) - _columns(f)) * p.reciprocal(_rows(s) - _columns(s))
    differences = p.xp.where(_rows(is_kept) == _columns(is_kept), -_rows(f) * _columns(f), across)
    return _of_singular_function(p, (svd[0], s, svd[2]), f, differences, adjoint(g) / unit) / unit


def _pinv(p: Point, g: Array) -> Array:
    svd = _inner_svd(p)
    length, epsilon = max(p.a.shape[-2:]), p.xp.finfo(svd[1].dtype).eps
    rtol = p.options.get("rtol", max(length if epsilon < 1e-10 else length**0.5, svd[1].shape[-1], 4.5) * epsilon)
    return _of_pseudoinverse(p, svd, svd[1] > rtol * svd[1][..., :1], g)


def _lstsq(p: Point, of_x: Array, of_residuals: Array, of_rank: Array, of_s: Array) -> tuple[Array, Array]:
    a, b, x = p.matrix(), p.inputs[1], p.outputs[0]
    u, s, vh = svd = _inner_svd(p)
    is_kept = p.framework.arange(s.shape[-1], a) < p.outputs[2][..., None]
    of_error = 2 * (b - a @ x) * _columns(of_residuals)
    of_x = of_x - adjoint(a) @ of_error
    of_a = _of_pseudoinverse(p, svd, is_kept, of_x @ adjoint(b)) - of_error @ adjoint(x) + u * _columns(of_s) @ vh
    return of_a, of_error + u * _columns(p.reciprocal(p.xp.where(is_kept, s, 0))) @ (vh @ of_x)


def _polar(p: Point, of_u: Array, of_p: Array) -> Array:
    u, of_p = p.outputs[0], hermitian_part(of_p)
    direct, through_u = (of_p @ u, of_p @ p.a) if p.options["mode"] == 1 else (u @ of_p, p.a @ of_p)
    svd = _inner_svd(p)
    return direct + _of_singular_function(p, svd, p.xp.ones_like(svd[1]), 0.0, of_u + through_u)


# Hermitian matrices.


def _in_eigenbasis(p: Point, w: Array, v: Array, of_w: Array | None, of_v: Array | None) -> list[Array]:
    terms = [] if of_w is None else [p.xp.where(p.eye(w.shape[-1]), _rows(of_w), 0) + p.xp.zeros_like(v)]
    return terms if of_v is None else [*terms, adjoint(v) @ of_v * p.reciprocal_gaps(w)]


def _eigh(p: Point, of_w: Array | None, of_v: Array | None) -> Array:
    w, v = p.outputs[:2]
    return v @ sum(_in_eigenbasis(p, w, v, of_w, of_v), p.xp.zeros_like(v)) @ adjoint(v) * p.tie_breaker(w)


def _eigenvalues(p: Point, g: Array) -> Array:
    v = p.call("eigh", p.matrix(), is_inner=True)[1]
    return v * _columns(g) @ adjoint(v)


def divided_differences(xp: Any, operation: str, power: float, w: Array) -> Array:
    """(f(x) - f(y)) / (x - y) for each pair of eigenvalues, and f'(x) where they are equal, without cancellation."""
    if operation == "expm":
        gap = abs(_rows(w) - _columns(w))
        safe = xp.where(gap == 0, 1, gap)
        return xp.exp(xp.maximum(_rows(w), _columns(w))) * xp.where(gap == 0, 1, -xp.expm1(-safe) / safe)
    if power != round(power):
        w = xp.where(w < 0, 0, w)
    if abs(power) == 0.5:
        roots = xp.sqrt(w)
        of_root = 1 / (_rows(roots) + _columns(roots))
        return of_root if power > 0 else of_root / _rows(-roots) / _columns(roots)

    is_larger = abs(_rows(w)) >= abs(_columns(w))
    x, y = xp.where(is_larger, _rows(w), _columns(w)), xp.where(is_larger, _columns(w), _rows(w))
    # Each branch gets harmless numbers where it is not taken, or its derivative there would be NaN.
    is_equal = x == y
    is_apart = ~is_equal & (xp.sign(x) != xp.sign(y))
    near_x, near_y = xp.where(is_equal | is_apart, 2, x), xp.where(is_equal | is_apart, 1, y)
    ratio, shortfall = near_y / near_x, (near_y - near_x) / near_x
    logarithm = xp.where(ratio > 0.5, xp.log1p(xp.where(ratio > 0.5, shortfall, 0)), xp.log(ratio))
    if operation == "logm":
        return xp.where(is_equal, 1, logarithm / shortfall) / x
    if power in (0, 1):
        return xp.full_like(x, power)
    far = xp.where(is_apart, y, 1) / xp.where(is_apart, x, 2)
    shares = xp.where(is_apart, (1 - far**power) / (1 - far), xp.expm1(power * logarithm) / shortfall)
    return x ** (power - 1) * xp.where(is_equal, power, shares)


def _function(p: Point, g: Array | None, of_w: Array | None, of_v: Array | None) -> Array:
    """By Daleckii and Krein's formula. The eigenvalues and vectors are outputs too, for a second derivative."""
    w, v = p.outputs[1:3]
    terms = _in_eigenbasis(p, w, v, of_w, of_v)
    if g is not None:
        power = float({"sqrtm": 0.5, "invsqrtm": -0.5}.get(p.operation) or p.options.get("power", 0))
        terms.append(adjoint(v) @ g @ v * divided_differences(p.xp, p.operation, power, w))
    return v @ sum(terms[1:], terms[0]) @ adjoint(v) if terms else p.xp.zeros_like(v)


def _cholesky(p: Point, g: Array) -> Array:
    lower, g = (adjoint(p.outputs[0]), adjoint(g)) if p.options.get("upper") else (p.outputs[0], g)
    inverse = p.triangle_inverse(lower, upper=False, mode=0, unit_diagonal=False)
    inner = adjoint(lower) @ g
    return adjoint(inverse) @ (p.xp.tril(inner) + p.xp.tril(inner, -1)) @ inverse / 2


def _logdet(p: Point, g: Array) -> Array:
    return _each(g) * p.inverse(p.matrix())


def _non_standardness(p: Point, g: Array) -> Array:
    a = p.matrix()
    return _each(g / 2) * (p.inverse(a) @ (a - p.identity(a)))  # I - A^-1, without cancellation near I.


def _schur_complement(p: Point, g: Array) -> Array:
    a, passive = p.matrix(), p.a.shape[-1] - g.shape[-1]
    above = p.call("solve", a[..., :passive, :passive], a[..., :passive, passive:])[0]
    both = p.xp.concatenate([-above, p.identity(p.outputs[0])], -2)
    return both @ g @ adjoint(both)


def _whiten(p: Point, of_y: Array, of_c: Array) -> Array:
    """With E = C dA C*, each scale changes by -E_ii / 2 of itself, and C's lower left block by -E_ap Y_pp^-1 R."""
    xp, (y, c), n = p.xp, p.outputs[:2], p.a.shape[-1]
    is_active = p.framework.arange(n, y) >= n - p.options.get("active", n // 2)
    turned = of_c @ adjoint(c)
    inner = xp.where(_rows(is_active) == is_active, of_y, 0)
    inner = inner - xp.where(_rows(is_active) & ~is_active, turned @ p.inverse(y), 0)
    inner = inner - xp.where(p.eye(n), of_y @ y + y @ of_y + turned, 0) / 2
    return adjoint(c) @ inner @ c


_RULES: dict[str, Callable[..., Array | tuple[Array, Array]]] = {
    **dict.fromkeys(FUNCTIONS, _function),
    "solve": _solve,
    "inv": _inv,
    "det": _det,
    "slogdet": _slogdet,
    "solve_triangular": _solve_triangular,
    "cho_solve": _cho_solve,
    "qr": _qr,
    "svd": _svd,
    "svdvals": _svdvals,
    "pinv": _pinv,
    "lstsq": _lstsq,
    "polar": _polar,
    "eigh": _eigh,
    "eigenvalues": _eigenvalues,
    "cholesky": _cholesky,
    "logdet": _logdet,
    "non_standardness": _non_standardness,
    "schur_complement": _schur_complement,
    "whiten": _whiten,
}
_HERMITIAN = (*FUNCTIONS, "eigh", "eigenvalues", "cholesky", "logdet", "non_standardness", "schur_complement", "whiten")
_MAY_BE_HERMITIAN = ("svd", "svdvals", "pinv")
