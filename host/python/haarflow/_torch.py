"""The batched operations inside PyTorch's autograd, torch.func and torch.compile. Imported when a tensor arrives."""

from __future__ import annotations

import contextvars
import itertools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from . import _derivatives
from ._arrays import check_dense, on_host
from ._call import Callback
from ._errors import InvalidArgument
from ._operation import Array, Options, Shape, outputs_of, run

# An operator's arguments are plain data, so the callback goes around it.
_progress: contextvars.ContextVar[Callback | None] = contextvars.ContextVar("progress", default=None)


def _compute(operation: str, inputs: list[Array], options: str) -> list[Array]:
    with torch.no_grad():
        return run(operation, inputs, {**json.loads(options), "progress": _progress.get()})


def _describe(operation: str, inputs: list[Array], options: str) -> list[Array]:
    a = inputs[0]
    outputs = outputs_of(operation, [x.shape for x in inputs], (a.dtype, a.dtype.to_real()), json.loads(options))
    return [
        a.new_empty((*a.shape[:-2], *axes), dtype=torch.int32 if kind == "int32" else kind) for axes, kind in outputs
    ]


_library = torch.library.Library("haarflow", "DEF")
# A call may wait for its statuses, and the library refuses a stream that is being captured.
_tags = [getattr(torch.Tag, name) for name in ("pt2_compliant_tag", "cudagraph_unsafe") if hasattr(torch.Tag, name)]
_library.define("batched(str operation, Tensor[] inputs, str options) -> Tensor[]", tags=_tags)
_library.impl("batched", _compute, "CompositeExplicitAutograd")
torch.library.register_fake("haarflow::batched", _describe, lib=_library)


def _rows_at_a_time(a: Array) -> int | None:
    """A rule makes a dozen arrays like `a`. On a CPU they stay in the caches if a large batch is taken in pieces."""
    if type(a) is not torch.Tensor or a.device.type != "cpu" or a.ndim < 3:
        return None
    pieces = a.numel() * a.element_size() // (torch.get_num_threads() << 19)
    return max(len(a) // pieces, 16 * torch.get_num_threads()) if pieces > 2 else None


class _Batched(torch.autograd.Function):  # type: ignore[misc]
    """Its inputs have one type and the same leading axes."""

    @staticmethod
    def forward(operation: str, options: str, *inputs: Array) -> tuple[Array, ...]:
        return tuple(torch.ops.haarflow.batched.default(operation, list(inputs), options))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Array, ...]) -> None:
        ctx.operation, ctx.options, ctx.count = inputs[0], json.loads(inputs[1]), len(inputs) - 2
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs[2:], *output)
        ctx.save_for_forward(*inputs[2:], *output)

    @staticmethod
    def backward(ctx: Any, *gradients: Array) -> tuple[Array, ...]:
        saved = ctx.saved_tensors
        with torch.autocast(saved[0].device.type, enabled=False):
            rows = _rows_at_a_time(saved[0])
            if rows is None:
                return (None, None, *_point(ctx, saved).gradients(gradients))
            pieces = zip(
                *(itertools.repeat(None) if x is None else x.split(rows) for x in (*saved, *gradients)), strict=False
            )
            found = [_point(ctx, piece[: len(saved)]).gradients(piece[len(saved) :]) for piece in pieces]
            return (None, None, *map(torch.cat, zip(*found, strict=True)))

    @staticmethod
    def jvp(ctx: Any, *tangents: Array) -> tuple[Array, ...]:
        """The transpose of the rule, which is its own gradient."""
        forward_ad = torch.autograd.forward_ad
        # PyTorch turns forward mode off in here, which would silently drop the tangents of an outer torch.func.jvp.
        with forward_ad._set_fwd_grad_enabled(True), torch.autocast(ctx.saved_tensors[0].device.type, enabled=False):
            point = _point(ctx, [forward_ad.unpack_dual(x).primal for x in ctx.saved_tensors])
            zeros = {place: torch.zeros_like(x) for place, x in enumerate(point.outputs) if x.dtype != torch.int32}
            places = range(len(point.outputs))
            transposed = torch.func.vjp(lambda given: point.gradients([given.get(place) for place in places]), zeros)[1]
            given = [torch.zeros_like(x) if t is None else t for t, x in zip(tangents[2:], point.inputs, strict=True)]
            found = transposed(given)[0]
        return tuple(found.get(place) for place in places)

    @staticmethod
    def vmap(info: Any, axes: tuple[int | None, ...], operation: str, options: str, *inputs: Array) -> Any:
        stacked = [
            x.expand(info.batch_size, *x.shape) if axis is None else x.movedim(axis, 0)
            for x, axis in zip(inputs, axes[2:], strict=True)
        ]
        results = _Batched.apply(operation, options, *stacked)
        return results, (0,) * len(results)


def _setup_operator(ctx: Any, inputs: tuple[Any, ...], output: list[Array]) -> None:
    _Batched.setup_context(ctx, (inputs[0], inputs[2], *inputs[1]), tuple(output))


def _operator_backward(ctx: Any, gradients: list[Array]) -> tuple[Any, ...]:
    return None, list(_Batched.backward(ctx, *gradients)[2:]), None


# An exported program holds the bare operator.
torch.library.register_autograd("haarflow::batched", _operator_backward, setup_context=_setup_operator, lib=_library)


def _plain(value: Any) -> Any:
    """NumPy's scalars and traced numbers as Python's. The library names what else is wrong."""
    for traced, plain in ((torch.SymInt, int), (torch.SymFloat, float), (torch.SymBool, bool)):
        if isinstance(value, traced):
            return plain(value)
    return value.item() if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 else repr(value)


class _Torch:
    xp = torch

    def type_name(self, x: Array) -> str:
        return str(x.dtype).removeprefix("torch.")

    def converted(self, x: Array, type_name: str, shape: Shape) -> Array:
        return x.to(getattr(torch, type_name)).expand(shape)

    def arange(self, size: int, like: Array) -> Array:
        return torch.arange(size, device=like.device)

    def differentiable(self, operation: str, inputs: Sequence[Array], options: Options) -> list[Array]:
        return list(_Batched.apply(operation, json.dumps(options, default=_plain), *inputs))


def _point(ctx: Any, saved: Sequence[Array]) -> _derivatives.Point:
    return _derivatives.Point(_Torch(), ctx.operation, ctx.options, saved[: ctx.count], saved[ctx.count :])


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _apply(operation: str, tensors: list[Array], options: Options) -> list[Array]:
    """torch.compile traces what this does to tensors, and not its Python."""
    for name, tensor in zip("ab", tensors, strict=False):
        check_dense(name, tensor)
    if tensors[0].device != tensors[-1].device:
        raise InvalidArgument(f"`a` is on {tensors[0].device} and `b` on {tensors[-1].device}; move one to the other")
    return _derivatives.apply(_Torch(), operation, tensors, options)


def apply(operation: str, arrays: Sequence[Array], options: Options) -> list[Array]:
    device = next(array.device for array in arrays if isinstance(array, torch.Tensor))
    tensors = [
        array if isinstance(array, torch.Tensor) else torch.tensor(on_host(name, array), device=device)
        for name, array in zip("ab", arrays, strict=False)
    ]
    if "progress" not in options:
        return list(_apply(operation, tensors, options))
    token = _progress.set(options.pop("progress"))
    try:
        return list(_apply(operation, tensors, options))
    finally:
        _progress.reset(token)
