"""What every batched operation does around its call of the library: types, shapes, outputs and errors."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from . import _core
from ._arrays import is_instance, whole_number
from ._call import Call
from ._errors import InvalidArgument, LinAlgError
from ._places import Place, place_of

Array: TypeAlias = Any
"""A NumPy, PyTorch, CuPy or JAX array; a result is of its input's kind."""

Shape: TypeAlias = tuple[int, ...]
Options: TypeAlias = dict[str, Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

STEPS_OF_VI = ("clamp_singular_values", "entropy_prox")
FUNCTIONS = ("sqrtm", "invsqrtm", "logm", "expm", "powm")
_RECTANGULAR = ("qr", "svd", "svdvals", "pinv", "lstsq", "polar")
_MOST_ENTRIES = 8192**2
_ROUNDING = {"float16": 2.0**-10, "complex32": 2.0**-10, "bfloat16": 2.0**-7}
_SINGLE = ("float32", "complex64", *_ROUNDING)

# The type of the matrices, and that of their real results.
_NATIVE = {
    np.dtype(same): (np.dtype(same), np.dtype(real))
    for same, real in [("f4", "f4"), ("f8", "f8"), ("c8", "f4"), ("c16", "f8")]
}
_FEW_ENTRIES = 1024
"""A call on no more is over before threads, a card or a release of the GIL would pay."""


class Statuses:
    """As `check`, it raises nothing and keeps each item's status."""

    codes: Array = None


def outputs_of(
    operation: str, shapes: Sequence[Shape], types: Sequence[Any], options: Options
) -> list[tuple[Shape, Any]]:
    """Each result's shape for one item, and its type. `types` is that of the matrices and that of real numbers."""
    m, n = shapes[0][-2:]
    same, real = types
    outputs: list[tuple[Shape, Any]]
    if operation in ("cholesky", "inv", "pinv") or operation in FUNCTIONS or operation in STEPS_OF_VI:
        outputs = [((n, m), same), ((n,), real), ((n, n), same)] if "with_eigh" in options else [((n, m), same)]
    elif operation in ("solve", "solve_triangular", "cho_solve"):
        outputs = [((n, shapes[1][-1]), same)]
    elif operation in ("schur_complement", "whiten"):
        active = whole_number("active", options["active"], 1, n - 1) if "active" in options else n // 2
        outputs = [((n, n), same), ((n, n), same)] if operation == "whiten" else [((active, active), same)]
    else:
        k, mode, sides = min(m, n), options.get("mode", 0), shapes[-1][-1]
        inner = m if mode == 1 else k
        others: dict[str, list[tuple[Shape, Any]]] = {
            "det": [((), same)],
            "slogdet": [((), same), ((), real)],
            "qr": [((m, 0 if mode == 2 else inner), same), ((inner, n), same)],
            "svd": [((m, inner), same), ((k,), real), ((n if mode == 1 else k, n), same)],
            "svdvals": [((k,), real)],
            "lstsq": [((n, sides), same), ((sides,), real), ((), "int32"), ((k,), real)],
            "polar": [((m, n), same), ((m, m) if mode == 1 else (n, n), same)],
            "eigh": [((n,), real), ((n, n), same)],
            "eigenvalues": [((n,), real)],
            "logdet": [((), real)],
            "non_standardness": [((), real)],
        }
        outputs = others[operation]
    return [*outputs, ((), "int32")] if "gives_status" in options else outputs


def stacks_of(operation: str, shapes: Sequence[Shape]) -> tuple[Shape, list[Shape]]:
    """The leading axes of the results, and each input's shape as a stack of matrices."""
    a, is_square = shapes[0], operation not in _RECTANGULAR
    if len(a) < 2 or (is_square and a[-1] != a[-2]) or a[-1] * a[-2] > _MOST_ENTRIES:
        wanted = "(..., D, D), with D up to 8192" if is_square else "(..., M, N), with M N up to 8192 * 8192"
        raise LinAlgError(f"`{'c' if operation in STEPS_OF_VI else 'a'}` has shape {a}, but must be {wanted}")
    if len(shapes) == 1:
        return a[:-2], [a]
    b = (*shapes[1], 1) if len(shapes[1]) == 1 else shapes[1]
    if len(b) < 2 or b[-2] != a[-2]:
        raise LinAlgError(
            f"`b` has shape {shapes[1]}, but must be ({a[-2]},) or (..., {a[-2]}, K) for an `a` of shape {a}; "
            "give a batch of vectors as `b[..., None]`"
        )
    # Not numpy.broadcast_shapes, as a traced size is no number.
    pairs = list(zip(*[(1,) * (max(len(a), len(b)) - len(shape)) + shape[:-2] for shape in (a, b)], strict=True))
    if any(x != y and x != 1 and y != 1 for x, y in pairs):
        raise LinAlgError(f"`b` has shape {b}, whose leading axes do not broadcast with those of `a`, {a}")
    return tuple(y if x == 1 else x for x, y in pairs), [a, b]


def settle_types(kinds: Sequence[str], dim: int, options: Options) -> tuple[str, str]:
    """The type of the matrices and that of real numbers, for such inputs. It sets the options that depend on them."""
    is_single = all(kind in _SINGLE for kind in kinds)
    real = "float32" if is_single else "float64"
    if kinds[0] in _ROUNDING and "tolerance" not in options:
        options.update(tolerance=_ROUNDING[kinds[0]] + 8 * math.sqrt(int(dim)) * 2.0**-23, is_rounded=True)
    if options.pop("rtol_is_epsilon", False):
        options["rtol"] = 2.0**-23 if is_single else 2.0**-52
    if any(kind.startswith("complex") for kind in kinds):
        return "complex64" if is_single else "complex128", real
    return real, real


def _outputs_for(
    operation: str, given: Sequence[Shape], stacks: Sequence[Shape], types: Sequence[Any], options: Options
) -> list[tuple[Shape, Any]]:
    """As outputs_of(), but a vector's solution is a vector."""
    (axes, kind), *others = outputs_of(operation, stacks, types, options)
    return [(axes[:1] if len(given[-1]) == 1 else axes, kind), *others]


def _call_library(
    call: Call | None, operation: str, inputs: Sequence[Any], sizes: list[Any], outputs: list[Any], options: Options
) -> None:
    try:
        _core.batched(call, operation, inputs, sizes, outputs, options)
    except InvalidArgument as error:
        error.__class__ = LinAlgError
        raise


def run(operation: str, arrays: Sequence[Array], options: Options) -> list[Array]:
    """On arrays whose values are at hand. `options` lacks those that have their defaults."""
    options = dict(options)
    names = "c" if operation in STEPS_OF_VI else "ab"
    places = [place_of(name, array) for name, array in zip(names, arrays, strict=False)]
    home = next((place for place in places if type(place) is not Place), places[0])
    if any(place.card != home.card or (home.card is not None and type(place) is not type(home)) for place in places):
        raise InvalidArgument("`a` and `b` are on different devices or of different kinds; move one to the other")
    with home.entered():
        kinds = [place.load() for place in places]
        given = [tuple(place.array.shape) for place in places]
        items, shapes = stacks_of(operation, given)
        same, real = settle_types(kinds, shapes[0][-1], options)
        if same != real and names == "c":
            raise InvalidArgument(f"`c` is complex, but {operation} takes real matrices")
        count = math.prod(items)
        inputs, sizes = [], []
        for place, shape in zip(places, shapes, strict=True):
            own = math.prod(shape[:-2])
            array = place.prepared(same, None if own in (1, count) else items + shape[-2:])
            inputs.append(place.export(array))
            sizes.append((1 if own == 1 else count, *shape[-2:]))
        outputs = _outputs_for(operation, given, shapes, (same, real), options)
        device = {"backend": home.backend(options.get("backend", "auto")), "threads": options.get("threads", 0)}
        with Call(options | device, double=real == "float64") as call:
            results = [home.empty(call, items + axes, kind) for axes, kind in outputs]
            exported = [home.export(result) for result in results]
            if "gives_status" in options:
                options["status"] = exported.pop()
            elif "unchecked" in options:
                options["status"] = home.export(home.empty(call, items, "int32"))
            _call_library(call, operation, inputs, sizes, exported, options | {"stream": home.stream})
        return [home.result(result) for result in results]


@functools.lru_cache(maxsize=256, typed=True)
def _plan_small(operation: str, dtype: Any, *shapes: Shape, **options: Any) -> tuple[list[Any], list[Any]] | None:
    """The sizes of the inputs, and the shapes and types of the results; None unless the call is small and plain."""
    if dtype not in _NATIVE or operation in STEPS_OF_VI or "rtol_is_epsilon" in options:
        return None
    items, stacks = stacks_of(operation, shapes)
    outputs = _outputs_for(operation, shapes, stacks, _NATIVE[dtype], options)
    is_small = all(math.prod(max(n, 1) for n in shape) <= _FEW_ENTRIES and max(shape[-2:]) <= 32 for shape in stacks)
    if not is_small or any(stack[:-2] != items for stack in stacks):
        return None
    return [(math.prod(items), *stack[-2:]) for stack in stacks], [(items + axes, kind) for axes, kind in outputs]


def _run_small(operation: str, arrays: Sequence[Any], options: Options) -> list[Array] | None:
    """As run(), at a fraction of its cost, for small contiguous NumPy arrays of one of the library's types."""
    a, b = arrays[0], arrays[-1]
    if not a.flags.carray or (b is not a and (type(b) is not np.ndarray or b.dtype != a.dtype or not b.flags.carray)):
        return None
    try:
        shapes = (a.shape,) if len(arrays) == 1 else (a.shape, b.shape)
        plan = _plan_small(operation, a.dtype, *shapes, **options)
    except TypeError:  # An option that has no hash is wrong, and run() says how.
        return None
    if plan is None:
        return None
    results = list(itertools.starmap(np.empty, plan[1]))
    _call_library(None, operation, arrays, plan[0], results, options)
    return results if plan[1][0][0] and len(results) < 3 else [x if x.ndim else x[()] for x in results]


def apply(operation: str, arrays: tuple[Array, ...], shared: tuple[Any, ...], **options: Any) -> list[Array]:
    """`shared` is `check`, `tolerance`, `backend`, `threads` and `progress`. An option that is None is left out."""
    check, tolerance, backend, threads, progress = shared
    for name in tuple(options):
        if options[name] is None:
            del options[name]
    if tolerance is not None:
        options["tolerance"] = tolerance
    is_default = (
        check is True and progress is None and type(threads) is int and not threads and backend in ("auto", "cpu")
    )
    if is_default and type(arrays[0]) is np.ndarray and (results := _run_small(operation, arrays, options)):
        return results

    options.update(backend=backend, threads=threads)
    if progress is not None:
        options["progress"] = progress
    if isinstance(check, Statuses):
        options["gives_status"] = True
    elif not check:
        options["unchecked"] = True
    has_derivatives = operation not in STEPS_OF_VI
    if has_derivatives and any(is_instance(array, "torch", "Tensor") for array in arrays):
        from . import _torch

        results = _torch.apply(operation, arrays, options)
    elif has_derivatives and any(is_instance(array, "jax.core", "Tracer") for array in arrays):
        from . import _jax

        results = _jax.apply(operation, arrays, options)
    else:
        results = run(operation, arrays, options)
    if isinstance(check, Statuses):
        check.codes = results.pop()
    return results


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
