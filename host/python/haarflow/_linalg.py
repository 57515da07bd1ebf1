"""The operations of `numpy.linalg` and `scipy.linalg`, with their signatures and conventions, on batches."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ._arrays import on_host, required
from ._call import Callback
from ._errors import InvalidArgument
from ._operation import Array, Statuses, apply, batched


class EighResult(NamedTuple):
    """As NumPy's."""

    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    """As NumPy's."""

    Q: Array
    R: Array


class SVDResult(NamedTuple):
    """As NumPy's."""

    U: Array
    S: Array
    Vh: Array


class SlogdetResult(NamedTuple):
    """As NumPy's."""

    sign: Array
    logabsdet: Array


def _choice(name: str, value: Any, choices: dict[Any, Any]) -> Any:
    for choice, meaning in choices.items():
        if (value is None or isinstance(value, (str, int, np.integer))) and value == choice:
            return meaning
    raise InvalidArgument(f"`{name}` is {value!r}, but must be one of {', '.join(map(repr, choices))}")


def _is_upper(triangle: str | None) -> bool | None:
    if triangle is None:
        return None
    known = {"L": False, "U": True, None: None}
    upper: bool | None = _choice("UPLO", triangle.upper() if isinstance(triangle, str) else triangle, known)
    return upper


@batched
def solve(
    a: Array,
    b: Array,
    *,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """X with A X = B, by LU with partial pivoting."""
    return apply("solve", (a, b), (check, None, backend, threads, progress))[0]


@batched
def inv(
    a: Array,
    *,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The inverse of each square A."""
    return apply("inv", (a,), (check, None, backend, threads, progress))[0]


@batched
def det(
    a: Array,
    *,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The determinant of each square A. It may overflow or underflow where `slogdet` does not."""
    return apply("det", (a,), (check, None, backend, threads, progress))[0]


@batched
def slogdet(
    a: Array,
    *,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> SlogdetResult:
    """The sign or phase of each determinant, and the logarithm of its size: (0, -inf) for a singular A."""
    return SlogdetResult(*apply("slogdet", (a,), (check, None, backend, threads, progress)))


@batched
def solve_triangular(
    a: Array,
    b: Array,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """X with A X = B for a triangular A, as in SciPy. The other triangle is not read.

    Args:
        trans: 0 or "N" for A, 1 or "T" for its transpose, 2 or "C" for its conjugate transpose.
        lower: Take the lower triangle, and not the upper.
        unit_diagonal: Take ones for the diagonal.
    """
    mode = _choice("trans", trans, {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2})
    shared = (check, None, backend, threads, progress)
    return apply("solve_triangular", (a, b), shared, mode=mode, upper=not lower, unit_diagonal=bool(unit_diagonal))[0]


@batched
def cho_solve(
    c_and_lower: tuple[Array, bool],
    b: Array,
    *,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """X with A X = B from A's Cholesky factor, as in SciPy.

    Args:
        c_and_lower: (L, True) for A = L L*, or (U, False) for A = U* U.
    """
    if not isinstance(c_and_lower, tuple) or len(c_and_lower) != 2 or not isinstance(c_and_lower[1], (int, np.bool_)):
        raise InvalidArgument("`c_and_lower` must be a factor and whether it is lower, such as (cholesky(a), True)")
    factor, lower = c_and_lower
    return apply("cho_solve", (factor, b), (check, None, backend, threads, progress), upper=not lower)[0]


@batched
def cholesky(
    a: Array,
    *,
    upper: bool | None = None,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The lower triangular L with A = L L*, for each positive definite A.

    Args:
        upper: True reads only the upper triangle, and gives L*. False reads only the lower.
            Without it, both must agree.
    """
    upper = bool(upper) if isinstance(upper, int) else upper
    return apply("cholesky", (a,), (check, tolerance, backend, threads, progress), upper=upper)[0]


@batched
def qr(
    a: Array,
    mode: str = "reduced",
    *,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Any:
    """A = Q R for each M x N matrix, with NumPy's signs. K is min(M, N).

    Args:
        mode: "reduced" gives Q (M, K) and R (K, N); "complete", Q (M, M) and R (M, N); "r", the first R alone.
    """
    number = _choice("mode", mode, {"reduced": 0, "complete": 1, "r": 2})
    q, r = apply("qr", (a,), (check, None, backend, threads, progress), mode=number)
    return r if mode == "r" else QRResult(q, r)


@batched
def svd(
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Any:
    """A = U diag(S) Vh for each M x N matrix, with K = min(M, N) falling values S.

    Args:
        full_matrices: U and Vh are square. With False they are (M, K) and (K, N).
        compute_uv: With False, S alone.
        hermitian: A is the Hermitian matrix that has this lower triangle.
    """
    shared, upper = (check, None, backend, threads, progress), False if hermitian else None
    if not compute_uv:
        return apply("svdvals", (a,), shared, upper=upper)[0]
    return SVDResult(*apply("svd", (a,), shared, upper=upper, mode=1 if full_matrices else 0))


@batched
def svdvals(
    a: Array,
    *,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The falling singular values of each matrix, to a few ulps of the first."""
    return apply("svdvals", (a,), (check, None, backend, threads, progress))[0]


@batched
def pinv(
    a: Array,
    rcond: Any = None,
    hermitian: bool = False,
    *,
    rtol: Any = None,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The pseudoinverse of each M x N matrix.

    Args:
        rcond, rtol: Two names for one number, or one for each item: a singular value up to this times the largest
            counts as 0. By default max(M, N, 4.5) epsilons; in single precision the longer side counts by its root.
        hermitian: A is the Hermitian matrix that has this lower triangle.
    """
    if rcond is not None and rtol is not None:
        raise InvalidArgument("`rcond` and `rtol` are two names for one number; give one")
    cutoffs = rtol if rcond is None else rcond

    def invert(matrices: Array, cutoff: float | None) -> Array:
        upper = False if hermitian else None
        return apply("pinv", (matrices,), (check, None, backend, threads, progress), upper=upper, rtol=cutoff)[0]

    if cutoffs is None or isinstance(cutoffs, (int, float)):
        return invert(a, cutoffs)
    if np.ndim(cutoffs) == 0:
        return invert(a, on_host("rtol", cutoffs).item())
    matrices = on_host("a", a)
    if not isinstance(a, (np.ndarray, list, tuple)):
        raise InvalidArgument("`rtol` may be an array only if `a` is NumPy's; give one number")
    inverses = invert(matrices, 1)  # For the shape and the type, and to name a bad item.
    codes: Array = getattr(check, "codes", None)
    cutoffs = np.broadcast_to(on_host("rtol", cutoffs), inverses.shape[:-2])
    for cutoff in np.unique(cutoffs):
        inverses[cutoffs == cutoff] = invert(matrices[cutoffs == cutoff], float(cutoff))
        if isinstance(check, Statuses):
            codes[cutoffs == cutoff], check.codes = check.codes, codes
    return inverses


@batched
def lstsq(
    a: Array,
    b: Array,
    rcond: float | None = None,
    *,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> tuple[Array, Array, Array, Array]:
    """The shortest X that minimises |B - A X|, the squared residual of each column, A's rank, and its singular values.

    As in NumPy, the residuals of one NumPy matrix are empty unless it is tall and of full rank. All others have them.

    Args:
        rcond: As `rtol` in `pinv`. A negative one means the type's epsilon.
    """
    cutoff = {"rtol_is_epsilon": True} if isinstance(rcond, (int, float, np.number)) and rcond < 0 else {"rtol": rcond}
    x, residuals, rank, s = apply("lstsq", (a, b), (check, None, backend, threads, progress), **cutoff)
    if isinstance(s, np.ndarray) and s.ndim == 1 and not np.shape(a)[0] > np.shape(a)[1] == rank:
        residuals = residuals[:0]
    return x, residuals, rank, s


@batched
def polar(
    a: Array,
    side: str = "right",
    *,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> tuple[Array, Array]:
    """U with orthonormal columns or rows, and a positive semidefinite P, for each M x N matrix, as in SciPy.

    Args:
        side: "right" for A = U P, or "left" for A = P U.
    """
    mode = _choice("side", side, {"right": 0, "left": 1})
    u, p = apply("polar", (a,), (check, None, backend, threads, progress), mode=mode)
    return u, p


@batched
def eigh(
    a: Array,
    UPLO: str | None = None,
    *,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> EighResult:
    """The rising eigenvalues of each Hermitian A, and its eigenvectors as columns, of any sign or phase."""
    return EighResult(*apply("eigh", (a,), (check, tolerance, backend, threads, progress), upper=_is_upper(UPLO)))


@batched
def eigenvalues(
    a: Array,
    UPLO: str | None = None,
    *,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The rising eigenvalues of each Hermitian A, to a few ulps of its norm. `eigvalsh` is NumPy's name for it."""
    return apply("eigenvalues", (a,), (check, tolerance, backend, threads, progress), upper=_is_upper(UPLO))[0]


eigvalsh = eigenvalues


@batched
def sqrtm(
    a: Array,
    *,
    UPLO: str | None = None,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The positive semidefinite root of each positive semidefinite A."""
    return apply("sqrtm", (a,), (check, tolerance, backend, threads, progress), upper=_is_upper(UPLO))[0]


@batched
def invsqrtm(
    a: Array,
    *,
    UPLO: str | None = None,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The inverse of `sqrtm`, for each positive definite A."""
    return apply("invsqrtm", (a,), (check, tolerance, backend, threads, progress), upper=_is_upper(UPLO))[0]


@batched
def logm(
    a: Array,
    *,
    UPLO: str | None = None,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The Hermitian logarithm of each positive definite A."""
    return apply("logm", (a,), (check, tolerance, backend, threads, progress), upper=_is_upper(UPLO))[0]


@batched
def expm(
    a: Array,
    *,
    UPLO: str | None = None,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The exponential of each Hermitian A."""
    return apply("expm", (a,), (check, tolerance, backend, threads, progress), upper=_is_upper(UPLO))[0]


@batched
def powm(
    a: Array,
    power: float,
    *,
    UPLO: str | None = None,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """A power of each Hermitian A, which must be semidefinite unless that is whole, and regular if it is negative."""
    return apply(
        "powm",
        (a,),
        (check, tolerance, backend, threads, progress),
        upper=_is_upper(UPLO),
        power=required("power", power),
    )[0]
