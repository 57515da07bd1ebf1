"""Where a batched operation works: each kind of array, with the way to prepare one and to make its results.

On a card, PyTorch and CuPy convert the input and allocate the results themselves, on their current stream, and the
library's work is ordered on that same stream. So their caching allocators see it as one of their own operations.
"""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import numpy as np

from . import _core
from ._arrays import check_concrete, is_instance, on_host, plain_tensor
from ._call import Call
from ._errors import InvalidArgument

_LEGACY_STREAM = 1  # DLPack's name for CUDA's stream 0.
# By a dtype's letter, as its name takes microseconds.
_NUMPY_TYPES = {"e": "float16", "f": "float32", "F": "complex64", "D": "complex128", "G": "complex128"}


def _type_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


class Place:
    """NumPy on the host, and the base of the others."""

    card: int | None = None
    stream: int | None = None

    def __init__(self, name: str, array: Any) -> None:
        self.name = name
        self.array = array

    def backend(self, asked: str) -> str:
        """The back end that can reach the array."""
        own = f"cuda:{self.card}"
        if self.card is not None and asked not in ("auto", "cuda", own):
            raise InvalidArgument(
                f"`{self.name}` is on {own}, but `backend` is {asked!r}; move the array, or leave `backend` out"
            )
        return asked if self.card is None else own

    def entered(self) -> contextlib.AbstractContextManager[object]:
        """The context of all that follows."""
        return contextlib.nullcontext()

    def load(self) -> str:
        """Makes `array` a plain one of this place, and returns the name of the type that it was given in."""
        given = self.array
        self.array = on_host(self.name, given)
        if type(self) is not Place:  # NumPy lacks some of the frameworks' narrow types.
            return _type_name(given)
        return _NUMPY_TYPES.get(self.array.dtype.char, "float64")

    def prepared(self, dtype: str, shape: tuple[int, ...] | None) -> Any:
        """The loaded array, contiguous and of this type, and broadcast to `shape` if there is one."""
        try:
            array = np.ascontiguousarray(self.array if shape is None else np.broadcast_to(self.array, shape), dtype)
            return array if array.flags.aligned else array.copy()
        except MemoryError:
            raise InvalidArgument(f"a copy of `{self.name}` does not fit in memory; give fewer items") from None

    def empty(self, call: Call, shape: tuple[int, ...], dtype: str) -> Any:
        try:
            return np.empty(shape, dtype)
        except (MemoryError, ValueError):
            raise InvalidArgument(f"a result of shape {shape} does not fit in memory; ask for fewer items") from None

    def export(self, array: Any) -> Any:
        """What the library takes for a prepared or an empty array."""
        return array if self.card is None else array.__dlpack__(stream=self.stream or _LEGACY_STREAM)

    def result(self, array: Any) -> Any:
        """What the caller gets for an array that the library has filled."""
        return array[()] if self.card is None and array.ndim == 0 else array


class _TorchHost(Place):
    def result(self, array: Any) -> Any:
        return sys.modules["torch"].from_numpy(array)


class _TorchCard(Place):
    def __init__(self, name: str, array: Any) -> None:
        super().__init__(name, array)
        self.torch: Any = sys.modules["torch"]
        self.card = array.device.index
        self.stream = self.torch.cuda.current_stream(array.device).cuda_stream

    def entered(self) -> Any:
        return self.torch.cuda.device(self.card)

    def load(self) -> str:
        self.array = plain_tensor(self.name, self.array)
        return _type_name(self.array)

    def prepared(self, dtype: str, shape: tuple[int, ...] | None) -> Any:
        return self.array.to(getattr(self.torch, dtype)).expand(shape or self.array.shape).contiguous()

    def empty(self, call: Call, shape: tuple[int, ...], dtype: str) -> Any:
        return self.torch.empty(shape, dtype=getattr(self.torch, dtype), device=self.array.device)


class _Cupy(Place):
    def __init__(self, name: str, array: Any) -> None:
        super().__init__(name, array)
        self.cupy: Any = sys.modules["cupy"]
        self.card = array.device.id
        with array.device:
            self.stream = self.cupy.cuda.get_current_stream().ptr

    def entered(self) -> Any:
        return self.array.device

    def load(self) -> str:
        return _type_name(self.array)

    def prepared(self, dtype: str, shape: tuple[int, ...] | None) -> Any:
        array = self.array if shape is None else self.cupy.broadcast_to(self.array, shape)
        return array.astype(dtype, order="C", copy=False)

    def empty(self, call: Call, shape: tuple[int, ...], dtype: str) -> Any:
        return self.cupy.empty(shape, dtype)


class _JaxHost(Place):
    def __init__(self, name: str, array: Any) -> None:
        super().__init__(name, array)
        self.device = min(array.devices(), key=lambda device: device.id)

    def result(self, array: Any) -> Any:
        return sys.modules["jax"].device_put(array, self.device)


class _JaxCard(Place):
    """JAX shows no stream and fills no array in place. So the call waits for its input, and lends JAX the results."""

    def __init__(self, name: str, array: Any) -> None:
        super().__init__(name, array)
        self.jax: Any = sys.modules["jax"]
        if len(array.devices()) > 1:
            raise InvalidArgument(f"`{name}` is spread over several devices; put it on one with jax.device_put")
        self.card = array.__dlpack_device__()[1]

    def _in_double(self) -> Any:
        return (self.jax if hasattr(self.jax, "enable_x64") else self.jax.experimental).enable_x64(True)

    def load(self) -> str:
        return _type_name(self.array)

    def prepared(self, dtype: str, shape: tuple[int, ...] | None) -> Any:
        with self._in_double():
            return self.jax.numpy.broadcast_to(self.array.astype(dtype), shape or self.array.shape).block_until_ready()

    def empty(self, call: Call, shape: tuple[int, ...], dtype: str) -> Any:
        return _core.allocate(call, shape, dtype, self.card or 0)

    def export(self, array: Any) -> Any:
        return array.__dlpack__()

    def result(self, array: Any) -> Any:
        with self._in_double():
            wide = self.jax.dlpack.from_dlpack(array)
        return wide.astype(self.jax.dtypes.canonicalize_dtype(wide.dtype))


def place_of(name: str, array: Any) -> Place:
    """The place for the argument `name`. What no framework claims is NumPy's."""
    if isinstance(array, np.ndarray):
        return Place(name, array)
    if is_instance(array, "torch", "Tensor"):
        if array.device.type not in ("cpu", "cuda"):
            raise InvalidArgument(f"`{name}` is on the device {array.device}; move it to the CPU or to a CUDA card")
        return (_TorchCard if array.device.type == "cuda" else _TorchHost)(name, array)
    if is_instance(array, "cupy", "ndarray"):
        return _Cupy(name, array)
    check_concrete(name, array)
    if is_instance(array, "jax", "Array"):
        return (_JaxCard if any(device.platform == "gpu" for device in array.devices()) else _JaxHost)(name, array)
    return Place(name, array)
