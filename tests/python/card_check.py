"""Usage: card_check.py cuda|cpu RECORD.json

The `python` stage of scripts/gpu-check. It needs only NumPy. On a card, PyTorch or CuPy must be there, and each of them
and JAX that is there is tried. With `cpu` it rehearses the same checks on NumPy arrays and CPU tensors.
"""

import contextlib
import importlib.util
import json
import sys
from pathlib import Path

import derivative_cases
import flow_card_check
import numpy as np

import haarflow

OPERATIONS = ("cholesky", "logdet", "schur_complement", "whiten", "eigenvalues", "non_standardness", "status")
OPERATIONS += ("inv", "qr", "svdvals", "polar", "invsqrtm")


class Numpy:
    """A framework: `put` and `get` move arrays, and `stall` keeps the current stream busy for a while."""

    put = get = staticmethod(np.array)
    stream = staticmethod(contextlib.nullcontext)

    def __init__(self, on_card):
        self.on_card = on_card

    def stall(self, a):
        for _ in range(8 if self.on_card else 0):
            self.load @ self.load
        return a * 2


class Torch(Numpy):
    def __init__(self, on_card):
        import torch

        super().__init__(on_card)
        self.put = lambda a: torch.from_numpy(a).to("cuda" if on_card else "cpu")
        self.get = lambda a: a.cpu().numpy()
        if on_card:
            self.stream = lambda: torch.cuda.stream(torch.cuda.Stream())


class Cupy(Numpy):
    def __init__(self, on_card):
        import cupy

        super().__init__(on_card)
        self.put, self.get = cupy.asarray, cupy.asnumpy
        self.stream = lambda: cupy.cuda.Stream(non_blocking=True)


class Jax(Numpy):
    def __init__(self, on_card):
        import jax

        super().__init__(on_card)
        jax.config.update("jax_enable_x64", True)
        self.put = lambda a: jax.device_put(a, jax.devices("gpu" if on_card else "cpu")[0])


def check_operation(framework, name, a):
    """The input is still being computed when the call is made. Its memory is then freed and overwritten, and the
    results are used at once: all of that is right only if the work keeps its place in the stream."""
    operation = getattr(haarflow, name)
    options = {} if name == "status" else {"check": False}
    expected = operation(2 * a, backend="cpu", **options)
    placed = framework.put(a)
    results = operation(framework.stall(placed), **options, **({} if framework.on_card else {"backend": "cpu"}))
    litter = placed * np.nan
    pairs = zip(results, expected, strict=True) if isinstance(results, tuple) else [(results, expected)]
    for result, wanted in pairs:
        assert type(result) is type(litter) and getattr(result, "device", None) == getattr(litter, "device", None)
        np.testing.assert_allclose(framework.get(result * 1), wanted, rtol=0, atol=1e-11, err_msg=name)


def check(framework):
    random = np.random.default_rng(0)
    if framework.on_card:
        framework.load = framework.put(random.normal(size=(4096, 4096)))
    for dim, group in [(7, "orthogonal"), (48, "orthogonal"), (48, "unitary"), (130, "orthogonal")]:
        q = haarflow.haar(dim, 37, group=group, backend="cpu")
        a = q * random.uniform(0.2, 2, (37, 1, dim)) @ q.conj().swapaxes(1, 2)
        a[5, 1, 1] = -3
        for name in OPERATIONS:
            check_operation(framework, name, a)
        rotations = haarflow.haar(dim, 37, group=group, like=framework.put(a))
        np.testing.assert_allclose(framework.get(rotations * 1), q, rtol=0, atol=1e-11)
    assert tuple(haarflow.logdet(framework.put(a[:0])).shape) == (0,)
    with np.testing.assert_raises_regex(haarflow.InvalidArgument, r"\b5\b.*pivot 2"):
        haarflow.logdet(framework.put(a).swapaxes(1, 2))


def check_torch_derivatives(device):
    """Every rule against differences, and the same under vmap and torch.compile; on the current stream."""
    import torch

    for place, (function, shapes) in enumerate(derivative_cases.CASES.values()):
        dtype = np.complex128 if place % 2 else np.float64
        given = [torch.tensor(x, device=device, requires_grad=True) for x in derivative_cases.arguments(shapes, dtype)]

        def flat(*x, function=function):
            return derivative_cases.flat(function(*x))

        assert torch.autograd.gradcheck(flat, given, check_forward_ad=True, fast_mode=True)
        assert torch.autograd.gradgradcheck(flat, given, fast_mode=True)
    a = (4 * torch.eye(16, device=device)).repeat(5, 1, 1).requires_grad_()
    compiled = torch.compile(lambda x: haarflow.sqrtm(x).sum(), fullgraph=True, backend="aot_eager")
    by_vmap = torch.vmap(torch.func.grad(lambda x: haarflow.sqrtm(x).sum()))(a)
    for found in (torch.autograd.grad(compiled(a), a)[0], by_vmap):
        torch.testing.assert_close(found, torch.full_like(a, 0.25))


def check_jax_derivatives(put):
    import jax
    from jax.test_util import check_grads

    for name in ("solve", "svd", "invsqrtm"):
        function, shapes = derivative_cases.CASES[name]
        check_grads(jax.jit(function), [put(x) for x in derivative_cases.arguments(shapes, np.float64)], 1)


def main(backend, record):
    on_card = backend == "cuda"
    haarflow.logdet(np.eye(2), backend=backend)
    kinds = {"torch": Torch, "cupy": Cupy, "jax": Jax} if on_card else {"numpy": Numpy, "torch": Torch, "jax": Jax}
    tried = []
    for name, kind in kinds.items():
        if importlib.util.find_spec(name) is None:
            continue
        framework = kind(on_card)
        if name == "jax" and on_card and sys.modules["jax"].default_backend() != "gpu":
            continue
        for stream in (framework.stream, contextlib.nullcontext):
            with stream():
                check(framework)
        flow_card_check.check_arrays(framework.put, framework.get)
        if name == "torch":
            flow_card_check.check(backend)
            with framework.stream():
                check_torch_derivatives(backend)
        if name == "jax":
            check_jax_derivatives(framework.put)
        tried.append(name)
    if on_card and not {"torch", "cupy"} & set(tried):
        sys.exit("python3 has neither PyTorch nor CuPy")
    left_out = [name for name in kinds if name not in tried]
    Path(record).write_text(json.dumps({"python": sys.version.split()[0], "passed": tried, "not_tried": left_out}))
    print(f"agrees with the CPU: {', '.join(tried)}; not tried: {', '.join(left_out) or 'none'}")


if __name__ == "__main__":
    main(*sys.argv[1:])
