"""The non-Standardness of a batch on its way through the layers of any model."""

from __future__ import annotations

import contextlib
import copy
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ._arrays import Floats, is_instance, on_host
from ._errors import InvalidArgument
from ._results import Table, table_of
from ._whitening import bounds

_DEPENDENT = 1e-10  # The share of its variance that a column must have to itself, as in `analyze`.


def trace_whitening(
    layers: Iterable[Callable[[Any], Any]],
    data: Any,
    *,
    active: int | None = None,
    backend: str = "auto",
    threads: int = 0,
) -> Table:
    """Passes `data` through `layers`, and measures how far from a standard normal it is before and after each.

    The table has a row for the input, as `layer` 0, and one for each layer, with its `name`. In nats a sample:
    `s` is the non-Standardness of the mean and covariance; `s_normalized` is S when centred and divided by the mean
    eigenvalue; `s_floor` is what as many samples of pure noise show; and `next_bound` is Theorem 1's bound on the mean
    of S after one more random rotation and best linear coupling.

    Args:
        layers: Callables of any framework, such as a torch.nn.Sequential. Of a tuple that one returns, the first entry
            counts. A PyTorch module runs as a copy, under no_grad.
        data: What the first layer takes, of shape (N, ...). Rows are flattened for the measure alone.
        active: The coordinates that the next coupling changes; by default D // 2.
    """
    if not isinstance(layers, Iterable):
        raise InvalidArgument(f"`layers` is a {type(layers).__name__}, but must be a list of callables; give [layer]")
    options: dict[str, Any] = {"active": active, "backend": backend, "threads": threads}
    torch = sys.modules.get("torch")
    with torch.no_grad() if torch else contextlib.nullcontext():
        rows = _rows("`data`", on_host("data", data))
        count, dim = rows.shape
        if dim < 2:
            raise InvalidArgument(f"`data` has {dim} value(s) a row, but a coupling needs at least 2")
        if count <= dim:
            raise InvalidArgument(f"`data` has {count} rows, but S needs more rows than the {dim} dimensions")
        found = [{"name": "input", **_measure("`data`", rows, options)}]
        x = data.clone() if is_instance(data, "torch", "Tensor") else copy.copy(data)  # A layer may work in place.
        for number, layer in enumerate(layers, 1):
            name = getattr(layer, "__name__", type(layer).__name__)
            which = f"layer {number} ({name}) of `layers`"
            if not callable(layer):
                raise InvalidArgument(f"{which} is not callable")
            x = _disposable(which, layer)(x)
            x = x[0] if isinstance(x, tuple) and x else x
            what = f"the output of {which}"
            try:
                array = on_host("output", x)
            except InvalidArgument as error:
                raise InvalidArgument(f"{which} returned no batch: {error}") from None
            rows = _rows(what, array)
            if rows.shape != (count, dim):
                raise InvalidArgument(
                    f"{what} has shape {array.shape}, but must keep the {count} rows of {dim} values, "
                    "as S compares only at one width; join what a layer splits off to its output"
                )
            found.append({"name": name, **_measure(what, rows, options)})
    return table_of({column: [row[column] for row in found] for column in found[0]}, "layer")


def _disposable(which: str, layer: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A copy of a PyTorch module or its method, since a call may move running means or initialise an ActNorm."""
    module: Any = getattr(layer, "__self__", layer)
    if not is_instance(module, "torch.nn", "Module"):
        return layer
    # deepcopy refuses tensors with a history, such as those that weight_norm keeps.
    held = (value for part in module.modules() for value in vars(part).values())
    derived = {id(t): t.detach().clone() for t in held if is_instance(t, "torch", "Tensor") and not t.is_leaf}
    try:
        return copy.deepcopy(layer, derived)
    except (RuntimeError, TypeError) as error:
        raise InvalidArgument(
            f"{which} cannot be copied to keep its state; to run the module itself, give lambda x: layer(x)"
        ) from error


def _rows(what: str, array: Any) -> Floats:
    if array.ndim == 0 or array.dtype.kind == "c":
        raise InvalidArgument(f"{what} is {array.dtype} of shape {array.shape}, but must be real, of shape (N, ...)")
    return np.asarray(array, np.float64).reshape(len(array), math.prod(array.shape[1:]))


def _measure(what: str, rows: Floats, options: dict[str, Any]) -> dict[str, Any]:
    """As `flow.evaluate` measures latents. Read as `data`, bad rows and columns would be left out, not refused."""
    count, dim = rows.shape
    bad = np.flatnonzero(~np.isfinite(rows).all(axis=1))
    if len(bad):
        raise InvalidArgument(f"{what} has NaN or infinity in {len(bad)} row(s), first in row {bad[0]} (from 0)")
    with np.errstate(all="ignore"):
        centred = rows - rows[0]  # So a constant column is exactly 0.
        shift = centred.mean(axis=0)
        centred -= shift
        mean, covariance = rows[0] + shift, centred.T @ centred / count
        square, variance = float(mean @ mean), float(covariance.trace()) / dim
    if not math.isfinite(square + variance):
        raise InvalidArgument(f"{what} is so large that its S is past the range of a double")
    try:
        is_singular = (np.linalg.cholesky(covariance).diagonal() ** 2 <= _DEPENDENT * covariance.diagonal()).any()
    except np.linalg.LinAlgError:
        is_singular = True
    if is_singular:
        raise InvalidArgument(
            f"{what} has a singular covariance, so its S is infinite: a coordinate is constant or linear in others; "
            "add noise to the data, and use invertible layers"
        )
    try:
        bound = bounds(covariance=covariance, **options)
    except InvalidArgument as error:
        if not str(error).startswith("`covariance`"):
            raise
        raise InvalidArgument(f"{what} has a covariance too ill-conditioned for Theorem 1; scale it first") from error
    normalized = bound["s"][0]
    return {
        "s": normalized + (square + dim * (variance - 1 - math.log(variance))) / 2,
        "s_normalized": normalized,
        "s_floor": dim * (dim + 3) / (4 * count),
        "next_bound": bound["unitary"][0],
    }
