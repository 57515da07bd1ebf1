"""Random rotations, and the mean of a function of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import Floats, mapped, on_host, whole_number
from ._call import Call, Callback
from ._errors import InvalidArgument
from ._inputs import PathLike
from ._places import place_of


def haar(
    dim: int = 48,
    count: int = 1,
    *,
    layers: int | None = None,
    group: str = "orthogonal",
    reflections: int | None = None,
    seed: int | None = 0,
    first: int = 0,
    columns: int | None = None,
    float32: bool = False,
    like: Any = None,
    out: PathLike | None = None,
    force: bool = False,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Any:
    """The rotations that `sweep` draws from this seed: shape (count, dim, dim), or (layers, count, dim, dim).

    Args:
        group: Any of `sweep`'s, or "special-unitary" or "symplectic". Those two and "unitary" are complex.
        reflections: Of a "householder" rotation; by default dim.
        first: The index of the first item. The result is that slice of a longer call's.
        columns: Only so many orthonormal columns, at a cost of dim * columns**2.
        float32: Round them to float32 or complex64.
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

    rows = whole_number("dim", dim, 2, 8192)
    cols = rows if columns is None else whole_number("columns", columns, 1, rows)
    shape: tuple[int, ...] = (whole_number("count", count, 0, 2**62), rows, cols)
    if layers is not None:
        shape = (whole_number("layers", layers, 1, 100_000), *shape)
    types = (
        ("complex128", "complex64") if group in ("unitary", "special-unitary", "symplectic") else ("float64", "float32")
    )
    place = place_of("like", like)
    with place.entered(), Call({**given, "backend": place.backend(backend)}) as call:
        rotations = place.empty(call, shape, types[bool(float32)])
        _core.fill_haar(call, place.export(rotations), {**given, "stream": place.stream})
        return place.result(rotations)


class Expectation(NamedTuple):
    """A mean over random rotations."""

    mean: Any
    """A number, or an array of the shape of one sample's values."""
    se: Any
    """Its standard error. For complex values, its two parts are those of the mean's two parts."""
    count: int  # type: ignore[assignment]
    """The samples."""


def expect(
    f: Callable[[Any], Any],
    dim: int = 48,
    *,
    group: str = "orthogonal",
    reflections: int | None = None,
    count: int | None = None,
    target_se: float | None = None,
    seed: int | None = 0,
    columns: int | None = None,
    float32: bool = False,
    batch: int | None = None,
    like: Any = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Expectation:
    """The mean of f(Q) over the rotations of `haar`, in memory that does not grow with their count.

    Args:
        f: Takes a batch of shape (N, dim, dim), and gives N numbers or N arrays of one shape, real or complex.
        count: The samples; with a target, at most so many.
        target_se: Stop once every standard error is at most this.
        batch: The samples in one call of `f`; by default about 2**21 entries. No result depends on it.
        reflections, columns, float32, like: As in `haar`. With `like` on a card, the rotations are drawn there.
    """
    given = dict(locals())
    if not callable(f):
        raise InvalidArgument("`f` must be a function of a batch of rotations")
    drawn = {name: given[name] for name in ("group", "reflections", "columns", "float32", "like", "backend", "threads")}
    drawn["seed"] = _core.settled_seed(given)
    kind: tuple[tuple[int, ...], type] | None = None  # The shape and the type of a sample's values.

    def samples(first: int, size: int) -> Floats:
        nonlocal kind
        values = on_host("f", f(haar(dim, size, first=first, **drawn)))
        if values.shape[:1] != (size,) or values.size == 0:
            raise InvalidArgument(f"`f` gave shape {values.shape} for {size} rotations, but must give values for each")
        seen = values.shape[1:], complex if values.dtype.kind == "c" else float
        kind = kind or seen
        if seen != kind:
            raise InvalidArgument(f"`f` changed the shape or the type of its values at sample {first}")
        return np.ascontiguousarray(values, kind[1]).view(float).ravel()

    with Call({"progress": progress}) as call:
        found = _core.average(call, samples, given)
    assert kind is not None
    shape, dtype = kind
    mean, se = (found[name].view(dtype).reshape(shape)[()] for name in ("mean", "se"))
    return Expectation(mean, se, found["count"])
