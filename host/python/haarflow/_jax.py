"""The batched operations under JAX's transformations. Imported when a tracer arrives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from . import _derivatives
from ._arrays import on_host
from ._operation import Array, Options, Shape, outputs_of, run


def _compute(operation: str, inputs: Sequence[Array], options: Options) -> list[Array]:
    if not any(isinstance(x, jax.core.Tracer) for x in inputs):
        return run(operation, inputs, options)
    a = inputs[0]
    outputs = outputs_of(operation, [x.shape for x in inputs], (a.dtype, jnp.finfo(a.dtype).dtype), options)
    shapes = [jax.ShapeDtypeStruct(a.shape[:-2] + axes, kind) for axes, kind in outputs]

    def on_values(*values: Array) -> list[Array]:
        return run(operation, [np.asarray(x) for x in values], options)

    return list(jax.pure_callback(on_values, shapes, *inputs, vmap_method="broadcast_all"))


class _Jax:
    xp = jnp

    def type_name(self, x: Array) -> str:
        return str(x.dtype)

    def converted(self, x: Array, type_name: str, shape: Shape) -> Array:
        return jnp.broadcast_to(x.astype(jax.dtypes.canonicalize_dtype(type_name)), shape)

    def arange(self, size: int, like: Array) -> Array:
        return jnp.arange(size)

    def differentiable(self, operation: str, inputs: Sequence[Array], options: Options) -> list[Array]:
        @jax.custom_jvp  # type: ignore[untyped-decorator]
        def function(*given: Array) -> list[Array]:
            return _compute(operation, given, options)

        @function.defjvp  # type: ignore[untyped-decorator]
        def _(given: Sequence[Array], tangents: Sequence[Array]) -> tuple[list[Array], list[Array]]:
            """The transpose of the rule. JAX's transpose does not conjugate."""
            outputs = function(*given)
            point = _derivatives.Point(self, operation, options, given, outputs)
            wanted = {place: x for place, x in enumerate(outputs) if x.dtype != jnp.int32}
            places = range(len(outputs))

            def rule(gradients: dict[int, Array]) -> list[Array]:
                return point.gradients([gradients.get(place) for place in places])

            with jax.default_matmul_precision("highest"):  # A card would round float32 to 10 bits.
                found = jax.vjp(rule, jax.tree.map(jnp.zeros_like, wanted))[1]([t.conj() for t in tangents])[0]
            nothing: Any = jax.dtypes.float0
            return outputs, [found[n].conj() if n in found else np.zeros(outputs[n].shape, nothing) for n in places]

        return list(function(*inputs))


def apply(operation: str, arrays: Sequence[Array], options: Options) -> list[Array]:
    given = [
        x if isinstance(x, jax.Array) else jnp.asarray(on_host(name, x)) for name, x in zip("ab", arrays, strict=False)
    ]
    return _derivatives.apply(_Jax(), operation, given, options)
