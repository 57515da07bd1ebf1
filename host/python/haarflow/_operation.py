"""What every batched operation does around its call of the library: types, shapes, outputs and errors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from . import _core
from ._call import Call
from ._errors import InvalidArgument, LinAlgError
from ._places import Place, place_of

Array: TypeAlias = Any
"""A NumPy, PyTorch, CuPy or JAX array; a result is of its input's kind."""

Output: TypeAlias = tuple[tuple[int, ...], str]
"""One item's shape, and SAME, REAL or WHOLE."""
SAME, REAL, WHOLE = "same", "real", "int32"

Outputs: TypeAlias = Callable[[int, int, tuple[int, ...]], list[Output]]
"""From the rows and columns of `a`, and the last axis of `b` unless that is a vector."""

MOST_ENTRIES = 8192**2
_ROUNDING = {"float16": 2.0**-10, "complex32": 2.0**-10, "bfloat16": 2.0**-7}
_SINGLE = {"float32", "complex64", *_ROUNDING}
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Statuses:
    """As `check`, it raises nothing and keeps each item's status."""

    codes: Array = None

    def __bool__(self) -> bool:
        return False


def one_matrix(rows: int, cols: int, sides: tuple[int, ...]) -> list[Output]:
    return [((cols, rows), SAME)]


def one_real(rows: int, cols: int, sides: tuple[int, ...]) -> list[Output]:
    return [((), REAL)]


def solution(rows: int, cols: int, sides: tuple[int, ...]) -> list[Output]:
    return [((cols, *sides), SAME)]


def _shapes(places: list[Place], *, square: bool) -> tuple[tuple[int, ...], list[tuple[int, ...]]]:
    """The leading axes, and each input's shape as a stack of matrices."""
    shapes = [tuple(place.array.shape) for place in places]
    a = shapes[0]
    if len(a) < 2 or (square and a[-1] != a[-2]) or a[-1] * a[-2] > MOST_ENTRIES:
        wanted = "(..., D, D), with D up to 8192" if square else "(..., M, N), with M N up to 8192 * 8192"
        raise LinAlgError(f"`{places[0].name}` has shape {a}, but must be {wanted}")
    if len(shapes) == 1:
        return a[:-2], shapes
    b = (*shapes[1], 1) if len(shapes[1]) == 1 else shapes[1]
    if len(b) < 2 or b[-2] != a[-2]:
        raise LinAlgError(
            f"`b` has shape {shapes[1]}, but must be ({a[-2]},) or (..., {a[-2]}, K) for an `a` of shape {a}; "
            "give a batch of vectors as `b[..., None]`"
        )
    try:
        return a[:-2] if a[:-2] == b[:-2] else np.broadcast_shapes(a[:-2], b[:-2]), [a, b]
    except ValueError:
        raise LinAlgError(f"`b` has shape {b}, whose leading axes do not broadcast with those of `a`, {a}") from None


def apply(
    operation: str, given: dict[str, Any], outputs: Outputs, *, square: bool = True, **options: Any
) -> list[Array]:
    """`given` holds the arrays `a` or `c`, perhaps `b`, and the arguments that all operations share."""
    places = [place_of(name, given[name]) for name in ("a", "c", "b") if name in given]
    home = next((place for place in places if type(place) is not Place), places[0])
    if any(place.card != home.card or (home.card is not None and type(place) is not type(home)) for place in places):
        raise InvalidArgument("`a` and `b` are on different devices or of different kinds; move one to the other")
    with home.entered():
        kinds = [place.load() for place in places]
        is_single = _SINGLE.issuperset(kinds)
        is_complex = any(kind.startswith("complex") for kind in kinds)
        real = "float32" if is_single else "float64"
        types = {SAME: ("complex64" if is_single else "complex128") if is_complex else real, REAL: real, WHOLE: WHOLE}
        if is_complex and "c" in given:
            raise InvalidArgument(f"`c` is complex, but {operation} takes real matrices")
        items, shapes = _shapes(places, square=square)
        count = math.prod(items)
        inputs = []
        for place, shape in zip(places, shapes, strict=True):
            own = math.prod(shape[:-2])
            array = place.prepared(types[SAME], None if own in (1, count) else items + shape[-2:])
            inputs.append((place.export(array), 1 if own == 1 else count, *shape[-2:]))
        rows, cols = shapes[0][-2:]
        options["tolerance"] = given.get("tolerance")
        if options["tolerance"] is None and kinds[0] in _ROUNDING:
            options["tolerance"] = _ROUNDING[kinds[0]] + 8 * math.sqrt(rows) * 2.0**-23
        if (options.get("rtol") or 0) < 0 and operation == "lstsq":
            options["rtol"] = float(np.finfo(real).eps)
        sides = tuple(places[-1].array.shape[-1:]) if places[-1].array.ndim > 1 else ()
        check = given["check"]
        with Call({**given, "backend": home.backend(given["backend"])}, double=not is_single) as call:
            results = [home.empty(call, items + axes, types[kind]) for axes, kind in outputs(rows, cols, sides)]
            codes = None if check else home.empty(call, items, WHOLE)
            options["stream"] = home.stream
            options["status"] = None if codes is None else home.export(codes)
            try:
                _core.batched(call, operation, inputs, [home.export(result) for result in results], options)
            except InvalidArgument as error:
                error.__class__ = LinAlgError
                raise
        if isinstance(check, Statuses):
            check.codes = home.result(codes)
        return [home.result(result) for result in results]


def batched(function: _Function) -> _Function:
    """Completes an operation's docstring with the arguments that they share."""
    shared = {
        "a": "Any leading axes, and then a matrix. Results have its type, its kind of array and its device.",
        "b": "A vector (M,), or matrices (..., M, K) whose leading axes broadcast with those of `a`.",
        "UPLO": '"L" or "U": read only that triangle. Without it, both must agree.',
        "active": "The last coordinates, which a coupling changes; by default D // 2.",
        "check": "Raise LinAlgError for the first bad item. With False its results are NaN, and `status` says why.",
        "tolerance": "The asymmetry that passes, relative to sqrt|a_ii a_jj|; 1e-5, or 1e-3 in single precision.",
    }
    names = function.__code__.co_varnames[: function.__code__.co_argcount + function.__code__.co_kwonlyargcount]
    text = (function.__doc__ or "").rstrip()
    text += "" if "Args:" in text else "\n\n    Args:"
    function.__doc__ = (
        text + "".join(f"\n        {name}: {shared[name]}" for name in names if name in shared) + "\n    "
    )
    return function
