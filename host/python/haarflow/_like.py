"""Results that were computed on the host, as arrays of the caller's framework."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from ._arrays import Floats, check_concrete, is_instance
from ._errors import InvalidArgument


def is_tensor(value: object) -> bool:
    """Whether it is an array of PyTorch, CuPy or JAX."""
    return any(is_instance(value, *kind) for kind in (("torch", "Tensor"), ("cupy", "ndarray"), ("jax", "Array")))


def check_like(like: object) -> None:
    check_concrete("like", like)
    if not (isinstance(like, np.ndarray) or is_tensor(like)):
        raise InvalidArgument(f"`like` is a {type(like).__name__}, but must be an array of NumPy, PyTorch, CuPy or JAX")


def placed_like(like: Any, values: Floats) -> Any:
    """`values` on the device of `like`, in its floating type, or else in its framework's default one."""
    if is_instance(like, "torch", "Tensor"):
        torch = sys.modules["torch"]
        dtype = like.dtype if like.is_floating_point() else torch.get_default_dtype()
        return torch.from_numpy(values).to(dtype).to(like.device)
    if is_instance(like, "jax", "Array"):
        jax = sys.modules["jax"]
        dtype = like.dtype if jax.numpy.issubdtype(like.dtype, jax.numpy.floating) else float
        return jax.device_put(values.astype(dtype), min(like.devices(), key=lambda device: device.id))
    values = values.astype(like.dtype if like.dtype.kind == "f" else float, copy=False)
    if is_instance(like, "cupy", "ndarray"):
        with like.device:
            return sys.modules["cupy"].asarray(values)
    return values
