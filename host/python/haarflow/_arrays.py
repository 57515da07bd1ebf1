"""Arrays of any kind as NumPy arrays on the host, and what is known of the frameworks without importing them."""

from __future__ import annotations

import operator
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgument

Floats = NDArray[np.float64]


def is_instance(value: object, module: str, kind: str) -> bool:
    """Nothing is of a class whose module was never imported."""
    found = getattr(sys.modules.get(module), kind, None)
    return isinstance(found, type) and isinstance(value, found)


def check_untransformed(name: str, tensor: Any) -> None:
    """Refuses a PyTorch tensor of which more is wanted than its values. Nothing here would carry that along."""
    torch = sys.modules["torch"]
    if torch.__version__ >= "2.3" and torch.compiler.is_compiling():  # It then makes the call outside its graph.
        raise InvalidArgument(
            f"`{name}` is being traced by torch.compile, but this function needs its values; "
            "make the call outside, or leave out fullgraph=True"
        )
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise InvalidArgument(
            f"`{name}` is under torch.vmap or torch.func, but this function has no derivatives or batching rules; "
            "make the call outside, on the whole batch"
        )
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise InvalidArgument(
            f"`{name}` has a forward-mode tangent, but this function has no derivatives; give `{name}.detach()`"
        )
    if tensor.requires_grad and torch.is_grad_enabled():
        raise InvalidArgument(
            f"`{name}` requires grad, but this function has no gradients; "
            f"give `{name}.detach()`, or make the call under `torch.no_grad()`"
        )


def check_dense(name: str, tensor: Any) -> None:
    is_strided = tensor.layout == sys.modules["torch"].strided
    if not is_strided or tensor.is_nested or tensor.is_quantized or type(tensor).__name__ == "MaskedTensor":
        raise InvalidArgument(f"`{name}` is a sparse, nested, quantized or masked tensor; give a plain dense one")


def plain_tensor(name: str, tensor: Any) -> Any:
    """A PyTorch tensor whose memory holds its values."""
    torch = sys.modules["torch"]
    check_untransformed(name, tensor)
    check_dense(name, tensor)
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if tensor._is_zerotensor():  # Autograd's zeros have no memory.
        return torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    if tensor.numel() > 0 and (tensor.is_meta or type(tensor).__name__ == "FakeTensor"):
        raise InvalidArgument(f"`{name}` is a meta or fake tensor, which holds no values; give a real one")
    return tensor


def check_concrete(name: str, array: object) -> None:
    """Refuses what stands for a JAX array while a function is traced."""
    if is_instance(array, "jax.core", "Tracer"):
        raise InvalidArgument(
            f"`{name}` is being traced by jax.jit, grad or vmap, but this function needs its values; "
            "make the call outside, or through jax.pure_callback"
        )


def _convert(name: str, value: Any) -> Any:
    check_concrete(name, value)
    if is_instance(value, "torch", "Tensor"):
        tensor = plain_tensor(name, value).cpu()
        if tensor.is_complex() and tensor.element_size() < 8:
            tensor = tensor.cfloat()
        return np.from_dlpack(tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor)
    if is_instance(value, "cupy", "ndarray"):
        return value.get()
    if is_instance(value, "jax", "Array") and value.dtype.kind == "V":  # Such as bfloat16.
        return np.asarray(value).astype(np.float32)
    if is_instance(value, "pandas", "DataFrame") and all(dtype.kind in "biuf" for dtype in value.dtypes):
        return value.to_numpy(
            None if all(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in value.dtypes) else np.float64
        )
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return value


def on_host(name: str, value: object) -> NDArray[Any]:
    """`value` as a NumPy array of numbers, without a copy where that can be."""
    items = value if isinstance(value, list | tuple) else (value,)
    if any(is_instance(item, "numpy.ma", "MaskedArray") for item in items):
        raise InvalidArgument(f"`{name}` is masked, and its mask would be lost; give `{name}.filled(numpy.nan)`")
    for item in items:
        if is_instance(item, "torch", "Tensor"):
            check_untransformed(name, item)
    try:
        array = np.asarray(value if isinstance(value, np.ndarray) else _convert(name, value))
    except InvalidArgument:
        raise
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgument(f"`{name}` is not an array of numbers that NumPy can read: {error}") from error
    if array.dtype.kind not in "biufc":
        held = {"U": "text", "S": "text", "O": "Python objects"}.get(array.dtype.kind, str(array.dtype))
        raise InvalidArgument(
            f"`{name}` ({type(value).__name__}) holds {held}, but must be a dense array of real or complex numbers"
        )
    return array


def required(name: str, value: Any) -> Any:
    if value is None:
        raise InvalidArgument(f"`{name}` is None, but must be a number")
    return value


def whole_number(name: str, value: Any, lowest: int, highest: int) -> int:
    """Checks an option that sizes a result, before that is allocated."""
    try:
        number = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool) or not lowest <= number <= highest:
        raise InvalidArgument(f"`{name}` is {value!r}, but must be a whole number from {lowest} to {highest}")
    return number


def mapped(path: Any) -> NDArray[Any]:
    """A .npy file that may be larger than memory. Changing the array does not change the file."""
    return np.asarray(np.load(path, mmap_mode="c"))
