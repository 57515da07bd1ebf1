"""Linear algebra on batches of matrices, and random rotations."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._arrays import mapped, on_host, whole_number
from ._call import DEFAULTS, Call, Callback
from ._errors import InvalidArgument
from ._inputs import PathLike
from ._places import place_of

Array: TypeAlias = Any
"""A NumPy, PyTorch, CuPy or JAX array; a result is of its input's kind."""

_SINGLE = 2.0**-23
_ROUNDING = {"float32": _SINGLE, "complex64": _SINGLE, "float16": 2.0**-10, "complex32": 2.0**-10, "bfloat16": 2.0**-7}


def _tolerance(a: Any, dim: int) -> Any:
    """Allows for storing a matrix in its own precision, and for sums of `dim` terms in single precision."""
    dtype = a.dtype if hasattr(a, "dtype") else on_host("a", a).dtype
    if isinstance(dtype, np.dtype) and dtype.itemsize >= 8 and dtype.char != "F":
        return DEFAULTS["batch"]["tolerance"]  # A dtype's name takes microseconds.
    rounding = _ROUNDING.get(getattr(dtype, "name", str(dtype).removeprefix("torch.")))
    return rounding + 8 * math.sqrt(dim) * _SINGLE if rounding else DEFAULTS["batch"]["tolerance"]


def _outputs(operation: str, dim: int, active: int, dtype: str) -> list[tuple[tuple[int, ...], str]]:
    """The shape and the type of each result for one item."""
    matrix = ((dim, dim), dtype)
    outputs: dict[str, list[tuple[tuple[int, ...], str]]] = {
        "cholesky": [matrix],
        "schur_complement": [((active, active), dtype)],
        "clamp_singular_values": [matrix],
        "entropy_prox": [matrix],
        "whiten": [matrix, matrix],
        "eigenvalues": [((dim,), "float64")],
    }
    return outputs.get(operation, [((), "float64")])


def _apply(operation: str, given: dict[str, Any], *, gives_status: bool = False) -> list[Any]:
    name, least = ("a", 2) if "a" in given else ("c", 1)  # Hermitian, or the real factor of variational inference.
    place = place_of(name, given[name])
    with place.entered():
        a = place.prepared()
        shape = tuple(a.shape)
        if len(shape) not in (2, 3) or shape[-1] != shape[-2] or not least <= shape[-1] <= 8192:
            raise InvalidArgument(
                f"`{name}` has shape {shape}, but must be (N, D, D) or (D, D), with D from {least} to 8192"
            )
        items, dim = shape[:-2], shape[-1]
        active = dim // 2 if given.get("active") is None else whole_number("active", given["active"], 1, dim - 1)
        dtype = "complex128" if a.dtype.itemsize == 16 else "float64"
        if name == "c" and dtype != "float64":
            raise InvalidArgument(f"`c` is complex, but {operation} takes real matrices")
        options: dict[str, Any] = {key: given[key] for key in ("tolerance", "floor", "gamma") if key in given}
        if name == "a" and options["tolerance"] is None:
            options["tolerance"] = _tolerance(place.array, dim)
        with Call({**given, "backend": place.backend(given["backend"])}) as call:
            outputs = [place.empty(call, items + axes, kind) for axes, kind in _outputs(operation, dim, active, dtype)]
            codes = None if given.get("check") else place.empty(call, items, "int32")
            options |= {"active": active, "stream": place.stream}
            options["status"] = None if codes is None else place.export(codes)
            _core.batched(call, operation, place.export(a), [place.export(output) for output in outputs], options)
        return [place.result(output) for output in ([codes] if gives_status else outputs)]


def cholesky(
    a: Array,
    *,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The lower triangular L with A = L L*, for each positive definite A."""
    return _apply("cholesky", locals())[0]


def logdet(
    a: Array,
    *,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """log det A for each positive definite A: shape (N,)."""
    return _apply("logdet", locals())[0]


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
    """A_aa - A_ap A_pp^-1 A_pa for each positive definite A: shape (N, active, active)."""
    return _apply("schur_complement", locals())[0]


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
    covariances, couplings = _apply("whiten", locals())
    return covariances, couplings


def eigenvalues(
    a: Array,
    *,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """The rising eigenvalues of each Hermitian A, to a few ulps of its norm: shape (N, D)."""
    return _apply("eigenvalues", locals())[0]


def non_standardness(
    a: Array,
    *,
    check: bool = True,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """S = (tr A - D - log det A) / 2 for each positive definite A, without cancellation near I: shape (N,)."""
    return _apply("non_standardness", locals())[0]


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
        c: Shape (N, D, D) or (D, D), real. The result is an array of its kind, on its device.
        floor: At least 0. For projected descent it is 1 / sqrt(M).
        check: Raise InvalidArgument for the first item that is not finite. With False its result is NaN.
    """
    return _apply("clamp_singular_values", locals())[0]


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
        c: Shape (N, D, D) or (D, D), real and lower triangular. The result is an array of its kind, on its device.
        gamma: The step size, above 0.
        check: Raise InvalidArgument for the first item that is not finite, or holds anything but zeros above its
            diagonal. With False its result is NaN.
    """
    return _apply("entropy_prox", locals())[0]


def status(
    a: Array,
    *,
    tolerance: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Array:
    """What is wrong with each item, as int32 of shape (N,).

    0 is good, -1 not finite, -2 not Hermitian, and k > 0 not positive definite at pivot k. `eigenvalues` refuses only
    the negative ones.
    """
    return _apply("logdet", locals(), gives_status=True)[0]


def describe_status(status: int) -> str:
    """One entry of `status` in words, such as "is not positive definite: pivot 2 is not positive"."""
    return _core.describe_status(whole_number("status", status, -3, 8192))


for _function in (cholesky, logdet, schur_complement, whiten, eigenvalues, non_standardness):
    _function.__doc__ = f"""{(_function.__doc__ or "").rstrip()}

    Args:
        a: Shape (N, D, D) or (D, D), real or complex. The result is an array of its kind, on its device.
        active: Where there is one, the last coordinates, which a coupling changes; by default D // 2.
        check: Raise InvalidArgument for the first bad item. With False its results are NaN, and `status` says why.
        tolerance: The asymmetry that passes, relative to sqrt|a_ii a_jj|; 1e-10, or what suits a narrower dtype.
    """


def haar(
    dim: int = 48,
    count: int = 1,
    *,
    layers: int | None = None,
    group: str = "orthogonal",
    seed: int = 0,
    like: Any = None,
    out: PathLike | None = None,
    force: bool = False,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Any:
    """The rotations that `sweep` draws from this seed: shape (count, dim, dim), or (layers, count, dim, dim).

    Args:
        group: "orthogonal", "unitary", "special-orthogonal" or "permutation". Only "unitary" is complex.
        like: A PyTorch, CuPy or JAX array. The result is of its kind and on its device, instead of NumPy's.
        out: A .npy file. The rotations are streamed into it, and the result is mapped from it.
    """
    given = dict(locals())
    if out is not None:
        if like is not None:
            raise InvalidArgument("`like` keeps the rotations on a device and `out` puts them in a file; give one")
        with Call(given) as call:
            _core.haar(call, given)
        return mapped(out)

    shape: tuple[int, ...] = (whole_number("count", count, 0, 2**62), *2 * (whole_number("dim", dim, 2, 8192),))
    if layers is not None:
        shape = (whole_number("layers", layers, 1, 100_000), *shape)
    place = place_of("like", like)
    with place.entered(), Call({**given, "backend": place.backend(backend)}) as call:
        rotations = place.empty(call, shape, "complex128" if group == "unitary" else "float64")
        _core.fill_haar(call, place.export(rotations), {**given, "stream": place.stream})
        return place.result(rotations)
