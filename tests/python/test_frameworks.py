"""Arrays of PyTorch and JAX on the CPU, where those are installed; and a stand-in for CuPy on a card."""

import contextlib
import ctypes
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import assert_same_bits, covariances, samples

import haarflow
from haarflow import _call, _core, _places


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_torch(dtype):
    torch = pytest.importorskip("torch")
    a = covariances(dtype=dtype)
    tensor = torch.from_numpy(a)
    for same in (tensor, tensor.mH, tensor.repeat(1, 1, 2)[:, :, :7]):
        assert_same_bits(haarflow.cholesky(same).numpy(), haarflow.cholesky(same.resolve_conj().numpy()))
    assert_same_bits(haarflow.cholesky(tensor.conj()).numpy(), haarflow.cholesky(a.conj()))
    assert haarflow.logdet(tensor[0]).shape == () and haarflow.logdet(tensor[:0]).shape == (0,)
    assert haarflow.status(tensor).dtype == torch.int32
    assert not haarflow.eigenvalues(torch._efficientzerotensor((2, 2), dtype=torch.float64)).any()
    assert_same_bits(haarflow.haar(4, 2, like=tensor).numpy(), haarflow.haar(4, 2))
    narrow = tensor.real.bfloat16()
    assert torch.equal(haarflow.logdet(narrow), haarflow.logdet(narrow.float(), tolerance=0.01))
    assert haarflow.analyze(torch.from_numpy(samples())).s == haarflow.analyze(samples()).s

    with pytest.raises(haarflow.InvalidArgument, match="`a` is a sparse"):
        haarflow.logdet(tensor.to_sparse())
    assert haarflow.qr(tensor[:, :3].to("meta")).Q.shape == (5, 3, 3)
    with pytest.raises(haarflow.InvalidArgument, match=r"`c` requires grad.*detach"):
        haarflow.clamp_singular_values(tensor.requires_grad_().real, 1)
    with torch.no_grad():
        assert_same_bits(haarflow.logdet(tensor).numpy(), haarflow.logdet(a))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:::torch")  # PyTorch's own.
def test_a_function_without_derivatives_refuses_torchs_transforms():
    torch = pytest.importorskip("torch")
    tensor = torch.from_numpy(covariances())

    def clamp(c):
        return haarflow.clamp_singular_values(c, 1)

    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(tensor, torch.ones_like(tensor))
        for function, given in [(clamp, dual), (haarflow.logdet, list(dual))]:
            with pytest.raises(haarflow.InvalidArgument, match="` has a forward-mode tangent"):
                function(given)
        with torch.no_grad(), pytest.raises(haarflow.InvalidArgument, match="`covariance` has a forward-mode"):
            haarflow.bounds(covariance=dual)
        assert_same_bits(haarflow.logdet(tensor).numpy(), haarflow.logdet(tensor.numpy()))
    for transformed in (torch.vmap(clamp), torch.func.grad(lambda c: clamp(c).sum()), torch.func.jacfwd(clamp)):
        with pytest.raises(haarflow.InvalidArgument, match=r"`c` is under torch\.vmap or torch\.func"):
            transformed(tensor)
    compiled = torch.compile(lambda c: clamp(2 * c) + 1, backend="aot_eager")
    assert torch.equal(compiled(tensor), clamp(2 * tensor) + 1)
    with pytest.raises(Exception, match=r"`c` is being traced by torch\.compile"):
        torch.compile(lambda c: clamp(c), backend="eager", fullgraph=True)(tensor)


def test_jax():
    jax = pytest.importorskip("jax")
    a = covariances(dtype=np.float32)
    array = jax.device_put(a, jax.devices("cpu")[0])
    result = haarflow.cholesky(array)
    assert isinstance(result, jax.Array) and result.devices() == array.devices()
    assert_same_bits(np.asarray(result), haarflow.cholesky(a))
    assert haarflow.logdet(array.astype("bfloat16")).shape == (5,)
    with jax.enable_x64(True):
        assert_same_bits(np.asarray(haarflow.cholesky(array)), haarflow.cholesky(a))
    with pytest.raises(haarflow.InvalidArgument, match="`c` is being traced"):
        jax.jit(lambda c: haarflow.entropy_prox(c, 1))(array)


def test_jax_as_on_a_card(monkeypatch):
    jax = pytest.importorskip("jax")
    a = covariances(dtype=np.complex64)
    expected = haarflow.cholesky(a)
    monkeypatch.setattr(_places, "_JaxHost", _places._JaxCard)
    monkeypatch.setattr(_places._JaxCard, "backend", lambda place, asked: "cpu")
    monkeypatch.setattr(_core, "allocate", lambda call, shape, dtype, card: np.empty(shape, dtype))
    result = haarflow.cholesky(jax.device_put(a, jax.devices("cpu")[0]), check=False)
    assert isinstance(result, jax.Array)
    assert_same_bits(np.asarray(result), expected)


def test_any_producer_of_dlpack_on_the_host():
    a = covariances()
    producer = type("Producer", (), {"__dlpack__": a.__dlpack__, "__dlpack_device__": a.__dlpack_device__})()
    assert_same_bits(haarflow.logdet(producer), haarflow.logdet(a))


@pytest.fixture
def cupy(monkeypatch):
    """Its arrays are NumPy's, said to be on card 3. The CPU works on them, and `log` tells what a card would see."""
    log = SimpleNamespace(exports=[], backends=[], streams=[], depth=0, stream=0, says_card=False)

    class Card(contextlib.AbstractContextManager):
        id = 3

        def __enter__(self):
            log.depth += 1

        def __exit__(self, *error):
            log.depth -= 1

    class Array:
        def __init__(self, values):
            self.values, self.shape, self.dtype, self.device = values, values.shape, values.dtype, Card()

        def astype(self, dtype, **options):
            assert log.depth > 0
            return Array(self.values.astype(dtype, **options))

        def get(self):
            return self.values

        def __dlpack__(self, stream):
            log.exports.append(stream)
            capsule = self.values.__dlpack__()
            if log.says_card:  # A DLTensor begins with the address, and then the kind of device.
                pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
                tensor = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
                ctypes.c_int32.from_address(tensor + 8).value = 2
            return capsule

    def empty(shape, dtype):
        assert log.depth > 0
        return Array(np.empty(shape, dtype))

    def open_cpu(given, double, real=_core.open_device):
        log.backends.append(given["backend"])
        return real({"backend": "cpu"}, double)

    def without_stream(real):
        def call(*arguments):
            log.streams.append(arguments[-1]["stream"])
            return real(*arguments[:-1], {**arguments[-1], "stream": None})

        return call

    cuda = SimpleNamespace(get_current_stream=lambda: SimpleNamespace(ptr=log.stream))
    module = SimpleNamespace(ndarray=Array, empty=empty, cuda=cuda, log=log)
    monkeypatch.setitem(sys.modules, "cupy", module)
    monkeypatch.setattr(_call._devices, "idle", [])
    monkeypatch.setattr(_core, "open_device", open_cpu)
    for name in ("batched", "fill_haar"):
        monkeypatch.setattr(_core, name, without_stream(getattr(_core, name)))
    return module


@pytest.mark.parametrize(("stream", "in_dlpack"), [(0, 1), (0x7F0012345678, 0x7F0012345678)])
def test_card_arrays_use_their_card_and_the_current_stream(cupy, stream, in_dlpack):
    cupy.log.stream = stream
    a = np.asfortranarray(covariances(dtype=np.complex64))
    results = haarflow.whiten(cupy.ndarray(a), check=False)
    rotations = haarflow.haar(4, 2, like=results[0])
    assert (set(cupy.log.backends), cupy.log.streams, cupy.log.exports) == ({"cuda:3"}, [stream] * 2, [in_dlpack] * 5)
    for result, expected in zip([*results, rotations], [*haarflow.whiten(a), haarflow.haar(4, 2)], strict=True):
        assert_same_bits(result.values, expected)
    assert haarflow.analyze(cupy.ndarray(samples())).s == haarflow.analyze(samples()).s


def test_card_memory_never_reaches_the_cpu(cupy):
    for backend in ("cpu", "cuda:0"):
        with pytest.raises(haarflow.InvalidArgument, match="`a` is on cuda:3, but `backend` is"):
            haarflow.logdet(cupy.ndarray(covariances()), backend=backend)
    cupy.log.says_card = True
    with pytest.raises(haarflow.InvalidArgument, match="memory"):
        haarflow.logdet(cupy.ndarray(covariances()))
