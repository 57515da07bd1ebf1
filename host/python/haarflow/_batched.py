"""The batched operations of whitening and of variational inference, and each item's status."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _core
from ._arrays import required, whole_number
from ._call import Callback
from ._operation import Array, Statuses, apply, batched


@batched
def logdet(
    a: Array,
    *,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """log det A for each positive definite A."""
    return apply("logdet", (a,), (check, tolerance, backend, threads, progress))[0]


@batched
def schur_complement(
    a: Array,
    *,
    active: int | None = None,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """A_aa - A_ap A_pp^-1 A_pa for each Hermitian A whose A_pp is positive definite: shape (..., active, active)."""
    return apply("schur_complement", (a,), (check, tolerance, backend, threads, progress), active=active)[0]


@batched
def whiten(
    a: Array,
    *,
    active: int | None = None,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> tuple[Array, Array]:
    """The pair (C A C*, C) for each positive definite A, where C is the best linear coupling.

    C = [R 0; T S_a], with R and S_a diagonal. It leaves the passive block and the Schur complement, each scaled to a
    unit diagonal.
    """
    covariances, couplings = apply("whiten", (a,), (check, tolerance, backend, threads, progress), active=active)
    return covariances, couplings


@batched
def non_standardness(
    a: Array,
    *,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """S = (tr A - D - log det A) / 2 for each positive definite A, without cancellation near I."""
    return apply("non_standardness", (a,), (check, tolerance, backend, threads, progress))[0]


def clamp_singular_values(
    c: Array,
    floor: float,
    *,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The nearest matrix to each C whose singular values are all at least `floor`: those below it are raised to it.

    The result is in general not triangular, even if C is. A C that needs no change comes back bit for bit.

    Args:
        c: Shape (..., D, D), real. The result is an array of its kind, on its device.
        floor: At least 0. For projected descent it is 1 / sqrt(M).
        check: Raise LinAlgError for the first item that is not finite. With False its result is NaN.
    """
    shared = (check, None, backend, threads, progress)
    return apply("clamp_singular_values", (c,), shared, floor=required("floor", floor))[0]


def entropy_prox(
    c: Array,
    gamma: float,
    *,
    check: bool = True,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The proximal step of -gamma log det C: each diagonal entry x becomes (x + sqrt(x**2 + 4 gamma)) / 2.

    Args:
        c: Shape (..., D, D), real and lower triangular. The result is an array of its kind, on its device.
        gamma: The step size, above 0.
        check: Raise LinAlgError for the first item that is not finite, or holds anything but zeros above its
            diagonal. With False its result is NaN.
    """
    shared = (check, None, backend, threads, progress)
    return apply("entropy_prox", (c,), shared, gamma=required("gamma", gamma))[0]


def status(a: Array, *arguments: Any, of: Callable[..., Any] = logdet, **options: Any) -> Array:
    """What is wrong with each item for `of(a, *arguments, **options)`, as int32. `describe_status` puts it in words.

    0 is good, -1 not finite, -2 not Hermitian, -3 not triangular, -4 singular, -5 not converged, -6 not positive
    semidefinite, -7 a result that overflows, and k > 0 not positive definite at pivot k.
    """
    kept = Statuses()
    of(a, *arguments, check=kept, **options)
    return kept.codes


def describe_status(status: int) -> str:
    """One entry of `status` in words, such as "is not positive definite: pivot 2 is not positive"."""
    return _core.describe_status(whole_number("status", status, -7, 8192))
