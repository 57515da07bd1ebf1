"""Random rotations."""

from __future__ import annotations

from typing import Any

from . import _core
from ._arrays import mapped, whole_number
from ._call import Call, Callback
from ._errors import InvalidArgument
from ._files import PathLike
from ._places import place_of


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
            _core.write_haar(call, given)
        return mapped(out)

    shape: tuple[int, ...] = (whole_number("count", count, 0, 2**62), *2 * (whole_number("dim", dim, 2, 8192),))
    if layers is not None:
        shape = (whole_number("layers", layers, 1, 100_000), *shape)
    place = place_of("like", like)
    with place.entered(), Call({**given, "backend": place.backend(backend)}) as call:
        rotations = place.empty(call, shape, "complex128" if group == "unitary" else "float64")
        _core.fill_haar(call, place.export(rotations), {**given, "stream": place.stream})
        return place.result(rotations)
