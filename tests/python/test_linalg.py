"""The operations that NumPy has too: changing the import is enough. tests/batched/ has the hard matrices."""

import numpy as np
import pytest
from conftest import assert_same_bits

import haarflow

TYPES = [np.float32, np.float64, np.complex64, np.complex128]


def normal(*shape, dtype=np.float64):
    random = np.random.default_rng(shape)
    x = random.normal(size=shape)
    return (x + 1j * random.normal(size=shape) if np.dtype(dtype).kind == "c" else x).astype(dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def positive(*shape, dtype=np.float64):
    x = normal(*shape, 3 * shape[-1] + 3, dtype=dtype)
    return x @ adjoint(x) / x.shape[-1]


def assert_like(ours, theirs, compare=lambda x: x):
    """In kind, names, types, shapes and values."""
    assert type(ours).__name__ == type(theirs).__name__
    if isinstance(theirs, tuple):
        assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
        for own, other in zip(ours, theirs, strict=True):
            assert_like(own, other, compare)
        return
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    tolerance = 2000 * np.finfo(np.result_type(ours, np.float16)).eps * np.abs(theirs).max(initial=1)
    np.testing.assert_allclose(compare(ours), compare(theirs), rtol=0, atol=tolerance * (ours.dtype.kind != "i"))


@pytest.mark.parametrize("dtype", [*TYPES, np.int32])
@pytest.mark.parametrize("items", [(), (3,), (2, 1, 3), (0,), (2, 0)])
@pytest.mark.parametrize("dim", [0, 1, 4])
def test_square_matrices(dim, items, dtype):
    a = (8 * normal(*items, dim, dim, dtype=np.result_type(dtype, np.float32)) + 50 * np.eye(dim)).astype(dtype)
    for name in ("inv", "det", "slogdet"):
        assert_like(getattr(haarflow, name)(a), getattr(np.linalg, name)(a))
    for b in (normal(dim), normal(dim, 2), normal(*items, dim, 0), normal(5, *len(items) * (1,), dim, 3)):
        assert_like(haarflow.solve(a, b.astype(dtype)), np.linalg.solve(a, b.astype(dtype)))
    hermitian = a @ adjoint(a)
    for upper in (False, True):
        garbled = hermitian + (np.tril if upper else np.triu)(np.full_like(hermitian, 7), -1 if upper else 1)
        assert_like(haarflow.cholesky(garbled, upper=upper), np.linalg.cholesky(garbled, upper=upper))
        assert_like(haarflow.eigvalsh(garbled, "LU"[upper]), np.linalg.eigvalsh(garbled, "LU"[upper]))
        assert_like(haarflow.eigh(garbled, UPLO="lu"[upper]), np.linalg.eigh(garbled, UPLO="lu"[upper]), abs)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(5, 3), (2, 3, 5), (2, 1, 4, 4), (0, 3, 2), (2, 3, 0), (0, 2)])
def test_rectangular_matrices(shape, dtype):
    a = normal(*shape, dtype=dtype)
    for mode in ("reduced", "complete", "r"):
        assert_like(haarflow.qr(a, mode), np.linalg.qr(a, mode))
    assert_like(haarflow.svd(a, False), np.linalg.svd(a, False), abs)
    assert_like(haarflow.svd(a), np.linalg.svd(a), lambda x: np.square(abs(x)).sum(-1))
    assert_like(haarflow.svd(a, compute_uv=False), np.linalg.svd(a, compute_uv=False))
    assert_like(haarflow.svdvals(a), np.linalg.svdvals(a))
    assert_like(haarflow.pinv(a), np.linalg.pinv(a))
    assert_like(haarflow.pinv(a, 0.5), np.linalg.pinv(a, 0.5))
    cutoffs = np.linspace(0, 0.9, a[..., :1, :1].size or 1)[: np.prod(shape[:-2], dtype=int)]
    if a.size:
        cutoffs = cutoffs.reshape(shape[:-2])
        assert_like(haarflow.pinv(a, rtol=cutoffs), np.linalg.pinv(a, rtol=cutoffs))
    u, p = haarflow.polar(a)
    assert_like(u @ p, a)
    u, p = haarflow.polar(a, "left")
    assert_like(p @ u, a)


@pytest.mark.parametrize("dtype", TYPES)
def test_least_squares(dtype):
    tall = normal(6, 3, dtype=dtype)
    for a in (tall, tall.T, tall[:3], tall[:, [0, 1, 1]]):
        for b in (normal(len(a), dtype=dtype), normal(len(a), 2, dtype=dtype)):
            assert_like(haarflow.lstsq(a, b), np.linalg.lstsq(a, b, rcond=1e-5))
    assert haarflow.lstsq(np.diag([1, 3e-16]), [1, 1], rcond=-1)[2] == 2
    assert haarflow.lstsq(np.diag([1, 3e-16]), [1, 1])[2] == 1
    a, b = normal(4, 1, 6, 3, dtype=dtype), normal(2, 6, 5, dtype=dtype)
    assert_like(tuple(part[3, 1] for part in haarflow.lstsq(a, b)), np.linalg.lstsq(a[3, 0], b[1]))


@pytest.mark.parametrize("dtype", TYPES)
def test_triangles_and_functions(dtype):
    a, b = positive(2, 3, 5, dtype=dtype), normal(3, 5, 2, dtype=dtype)
    lower = np.linalg.cholesky(a)
    assert_like(haarflow.cho_solve((lower, True), b), np.linalg.solve(a, b))
    assert_like(haarflow.cho_solve((adjoint(lower), False), b[0, :, 0]), np.linalg.solve(a, b[0, :, 0]))
    assert_like(haarflow.solve_triangular(a, b), np.linalg.solve(np.triu(a), b))
    assert_like(haarflow.solve_triangular(a, b, "C", True), np.linalg.solve(adjoint(np.tril(a)), b))
    unit = np.triu(a, 1) + np.eye(5, dtype=dtype)
    assert_like(haarflow.solve_triangular(a, b, 1, unit_diagonal=True), np.linalg.solve(unit.swapaxes(-1, -2), b))
    assert_like(haarflow.svd(np.tril(a), hermitian=True).S, np.linalg.svd(np.tril(a), hermitian=True).S)

    w, v = np.linalg.eigh(a)
    functions = {"sqrtm": np.sqrt, "invsqrtm": lambda x: x**-0.5, "logm": np.log, "expm": np.exp}
    for name, function in functions.items():
        assert_like(getattr(haarflow, name)(a), v * function(w)[..., None, :] @ adjoint(v))
    assert_like(haarflow.powm(np.triu(a), -2, UPLO="U"), np.linalg.inv(a @ a))


def test_types_are_promoted_as_in_numpy():
    a = 4 * np.eye(2)
    for first in (bool, np.int8, np.float32, np.float64, np.complex64):
        for second in (np.int64, np.float32, np.complex64, np.complex128):
            expected = np.linalg.solve(a.astype(first), a.astype(second))
            assert_same_bits(haarflow.solve(a.astype(first), a.astype(second)), expected)
    assert haarflow.inv(a.astype(np.float16)).dtype == np.float32
    assert haarflow.clamp_singular_values(a.astype(np.float32), 5).dtype == np.float32
    assert_same_bits(haarflow.solve(a, a), np.eye(2))  # One array twice.


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: haarflow.inv([[1, 2], [2, 4]]), "inv: item 0 is singular"),
        (lambda: haarflow.solve([np.eye(2), np.zeros((2, 2))], [1, 2]), "item 1 is singular"),
        (lambda: haarflow.cholesky([[1, 2], [2, 1]]), "not positive definite"),
        (lambda: haarflow.eigh([[1, 2], [0, 1]]), "not Hermitian"),
        (lambda: haarflow.sqrtm([[1, 2], [2, 1]]), "not positive semidefinite"),
        (lambda: haarflow.logm(np.ones((3, 3))), "is singular"),
        (lambda: haarflow.expm([[1000.0]]), "too large for its type"),
        (lambda: haarflow.svd([[np.nan, 1]]), "not finite"),
        (lambda: haarflow.inv(np.ones((2, 3))), r"`a` has shape \(2, 3\)"),
        (lambda: haarflow.qr([1, 2]), r"`a` has shape \(2,\)"),
        (lambda: haarflow.solve(np.ones((5, 2, 2)), np.ones((5, 2))), r"b\[..., None\]"),
        (lambda: haarflow.solve(np.ones((5, 2, 2)), np.ones((4, 2, 1))), "do not broadcast"),
        (lambda: haarflow.svd(np.ones((10_000, 1))), "above the limit"),
    ],
)
def test_errors_are_numpys_and_ours(call, message):
    with pytest.raises(np.linalg.LinAlgError, match=message) as caught:
        call()
    assert isinstance(caught.value, haarflow.InvalidArgument)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda a: haarflow.qr(a, "raw"), "mode"),
        (lambda a: haarflow.eigh(a, "X"), "UPLO"),
        (lambda a: haarflow.polar(a, "up"), "side"),
        (lambda a: haarflow.solve_triangular(a, a, 3), "trans"),
        (lambda a: haarflow.cho_solve(a, a), "c_and_lower"),
        (lambda a: haarflow.pinv(a, rtol=-1), "rtol"),
        (lambda a: haarflow.pinv(a, 1, rtol=1), "rcond"),
        (lambda a: haarflow.powm(a, "2"), "power"),
    ],
)
def test_bad_options_are_named(call, name):
    with pytest.raises(haarflow.InvalidArgument, match=f"`{name}`"):
        call(np.eye(2))


def test_status_of_any_operation():
    a = np.array([[np.eye(2), np.ones((2, 2))], [[[1, 2], [2, 1]], [[np.inf, 0], [0, 1]]]])
    assert haarflow.status(a, of=haarflow.inv).tolist() == [[0, -4], [0, -1]]
    assert haarflow.status(a, -0.5, of=haarflow.powm).tolist() == [[0, -4], [-6, -1]]
    assert haarflow.describe_status(-4) == "is singular"
    assert np.isnan(haarflow.inv(a, check=False)).any((2, 3)).tolist() == [[False, True], [False, True]]
    assert haarflow.slogdet(np.ones((2, 2))) == (0, -np.inf)


@pytest.mark.parametrize("dim", [2, 3, 8, 48])
@pytest.mark.parametrize("condition", [1e3, 1e6, 1e9])
def test_the_logdet_of_numpys_inverse(dim, condition):
    q = haarflow.haar(dim, 200)
    for spectrum in (np.geomspace(1, condition, dim), np.where(np.arange(dim) < dim / 2, 1, condition)):
        found = haarflow.logdet(np.linalg.inv(q * spectrum @ adjoint(q)))
        np.testing.assert_allclose(found, -np.log(spectrum).sum(), rtol=0, atol=1e-13 * condition * dim)


def test_ordinary_input_passes():
    assert haarflow.schur_complement([[1, 1], [1, 1]]).tolist() == [[0]]
    assert haarflow.schur_complement([[1, 2], [2, 1]]).tolist() == [[-3]]
    assert np.allclose(haarflow.expm([[0, 1e-17], [-1e-17, 0]]), np.eye(2), rtol=0, atol=1e-15)
    assert haarflow.status([[0, 1e-13], [-1e-13, 0]], of=haarflow.expm) == -2
    assert not np.array_equal(haarflow.haar(3, seed=None), haarflow.haar(3, seed=None))
    first, second = (haarflow.sweep(family="uniform", dim=4, layers=2, seed=None) for _ in range(2))
    assert not np.array_equal(first.trajectories, second.trajectories)


@pytest.mark.parametrize("dtype", TYPES)
def test_textbook_singular_matrices(dtype):
    for a in ([[1, 3], [3, 9]], [[1, 5, 2], [4, 1, 1], [3, 15, 6]], normal(2, 19, 19, dtype=dtype)[:, [*range(18), 3]]):
        a = np.array(40 * [a], dtype)
        assert (haarflow.status(a, of=haarflow.inv) == -4).all() and not haarflow.det(a).any()


@pytest.mark.parametrize("rows", [100, 10_000, 1_000_000])
@pytest.mark.parametrize("count", [1, 2])
def test_tall_single_precision_finds_the_rank(rows, count):
    x = np.array(count * [np.c_[np.ones(rows), np.linspace(150, 190, rows), np.full(rows, 3)]], np.float32)
    solution, _, rank, _ = haarflow.lstsq(x, x[0] @ np.float32([50, 1, 0]))
    assert rank.tolist() == count * [2]
    dummies = np.array(count * [np.c_[np.full(rows, 0.1), np.arange(rows) % 2, 1 - np.arange(rows) % 2]], np.float32)
    assert haarflow.lstsq(dummies, x[0])[2].tolist() == count * [2]
    np.testing.assert_allclose(solution, count * [[5, 1, 15]], rtol=1e-2)


def test_rounding_of_the_norm_is_no_asymmetry():
    x = normal(200, 6, 2)
    s = x @ adjoint(x)
    w, v = np.linalg.eigh(s)
    assert_like(haarflow.eigvalsh(adjoint(v) @ s @ v), w)
    assert haarflow.status([[1, 0, 0], [0, 0, 1e-12], [0, 0, 0]], of=haarflow.eigh) == -2


def test_the_statuses_of_cutoffs_for_each_item():
    a = np.stack([np.nan * np.eye(2), np.eye(2), np.eye(2)])
    assert haarflow.status(a, [0.1, 0.2, 0.1], of=haarflow.pinv).tolist() == [-1, 0, 0]
