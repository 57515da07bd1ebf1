"""The batched operations on NumPy arrays, against NumPy's own."""

import re
import tracemalloc

import numpy as np
import pytest
from conftest import assert_same_bits, covariances

import haarflow

OPERATIONS = [
    haarflow.cholesky,
    haarflow.logdet,
    haarflow.schur_complement,
    lambda a, **options: haarflow.whiten(a, **options)[0],
    lambda a, **options: haarflow.whiten(a, **options)[1],
    haarflow.eigenvalues,
    haarflow.non_standardness,
]


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12, equal_nan=False)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize(("dim", "active"), [(2, None), (7, 5), (48, None)])
def test_values(dim, active, dtype):
    a = covariances(9, dim, dtype)
    p = dim - (active or dim // 2)
    logdet = np.linalg.slogdet(a)[1]
    close(haarflow.cholesky(a), np.linalg.cholesky(a))
    close(haarflow.logdet(a), logdet)
    close(haarflow.eigenvalues(a), np.linalg.eigvalsh(a))
    close(haarflow.non_standardness(a), (np.trace(a, axis1=1, axis2=2).real - dim - logdet) / 2)
    close(haarflow.schur_complement(a, active=active), np.linalg.inv(np.linalg.inv(a)[:, p:, p:]))
    white, coupling = haarflow.whiten(a, active=active)
    close(white, coupling @ a @ coupling.conj().swapaxes(1, 2))
    close(white[:, p:, :p], 0)
    close(np.diagonal(white, axis1=1, axis2=2), 1)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_any_layout_gives_the_same_bits(operation):
    a = np.round(64 * covariances())
    expected = operation(a)
    read_only = a.copy()
    read_only.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(a.shape)
    wide = np.repeat(a, 2, axis=2)[:, :, ::2]
    others = [a.astype(dtype) for dtype in (">f8", "i2", ">i8", np.longdouble)]
    for same in (read_only, unaligned, wide, np.asfortranarray(a), a.tolist(), list(a), *others):
        assert_same_bits(operation(same), expected)
    for narrow in ("f2", ">f4"):
        assert_same_bits(operation(a.astype(narrow)), operation(a.astype("f4")))
    assert_same_bits(operation(a[None, :, None])[0, :, 0], expected)
    assert_same_bits(operation(a[::-1]), expected[::-1])
    assert_same_bits(operation(np.broadcast_to(a[0], a.shape))[-1], expected[0])
    assert_same_bits(operation(a[2]), expected[2])
    assert_same_bits(operation(a, threads=3), expected)
    assert_same_bits(operation(a[:0]), expected[:0])
    assert_same_bits(operation(a[:0], check=False), expected[:0])


def test_a_contiguous_array_is_not_copied():
    a = covariances(100, 48)
    tracemalloc.start()
    haarflow.logdet(a)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.nbytes / 10


def bad_batch():
    a = covariances()
    a[1, 3, 3] = -1
    a[2, 0, 1] = np.nan
    a[4, 0, 1] += 0.01
    return a


@pytest.mark.parametrize("operation", OPERATIONS)
def test_bad_items(operation):
    bad = [2, 4] if operation is haarflow.eigenvalues else [1, 2, 4]
    with pytest.raises(haarflow.InvalidArgument, match=rf"\b{bad[0]}\b.* is not"):
        operation(bad_batch())
    result = operation(bad_batch(), check=False)
    assert np.isnan(result[bad]).all()
    assert_same_bits(result[[0, 3]], operation(covariances())[[0, 3]])


def test_statuses():
    codes = haarflow.status(bad_batch())
    assert_same_bits(codes, np.array([0, 4, -1, 0, -2], np.int32))
    assert "pivot 4" in haarflow.describe_status(codes[1])
    assert haarflow.status(bad_batch()[4], tolerance=0.1) == 0


@pytest.mark.parametrize("dtype", [np.float32, ">f4", np.complex64])
def test_the_tolerance_suits_the_type(dtype):
    a = covariances(dtype=dtype)
    a[:, 0, 1] += 1e-4
    assert not haarflow.status(a).any()
    assert (haarflow.status(a.astype(np.complex128)) == -2).all()
    a[:, 0, 1] += 1e-2
    assert (haarflow.status(a) == -2).all()


@pytest.mark.parametrize(
    ("a", "message"),
    [
        (np.ones(4), "has shape (4,)"),
        (np.ones((3, 4)), "has shape (3, 4)"),
        (np.broadcast_to(1.0, (8193, 8193)), "has shape (8193, 8193)"),
        (2.0, "has shape ()"),
        (None, "(NoneType) holds Python objects"),
        ("a.npy", "(str) holds text"),
        ([["1", "0"], ["0", "1"]], "(list) holds text"),
        (np.eye(2).astype(object), "(ndarray) holds Python objects"),
        (np.zeros((2, 2), "M8[s]"), "(ndarray) holds datetime64"),
        ([[1, 0], [0]], "is not an array"),
        (np.ma.masked_equal(np.eye(2), 0), "is masked"),
        ([np.ma.masked_equal(np.eye(2), 0)], "is masked"),
    ],
)
def test_errors_name_the_argument(a, message):
    with pytest.raises(haarflow.InvalidArgument, match=re.escape(f"`a` {message}")):
        haarflow.logdet(a)


def test_bad_options():
    for active in (0, 7, -1, 1.5, "2"):
        with pytest.raises(haarflow.InvalidArgument, match="`active` is"):
            haarflow.schur_complement(covariances(), active=active)
    with pytest.raises(haarflow.InvalidArgument, match="tolerance"):
        haarflow.logdet(covariances(), tolerance=-1)
    with pytest.raises(haarflow.InvalidArgument, match="`dim` is 1,"):
        haarflow.haar(1)
    with pytest.raises(haarflow.InvalidArgument, match="memory"):
        haarflow.haar(8192, 2**40)
    assert haarflow.haar(3, 0).shape == (0, 3, 3)


def test_single_precision_keeps_its_tolerance_in_a_list():
    a = np.array([[2, 1], [1 + 2.0**-12, 2]], np.float32)
    assert haarflow.status([a, a]).tolist() == [0, 0]
    assert haarflow.status(a.astype(np.float64)) == -2
