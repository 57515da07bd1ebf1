"""The batched operations under JAX's transformations."""

import numpy as np
import pytest
from conftest import covariances
from derivative_cases import CASES, FUNCTIONS, arguments, flat

import haarflow

jax = pytest.importorskip("jax")
check_grads = pytest.importorskip("jax.test_util").check_grads


@pytest.fixture(autouse=True)
def in_double_precision():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


# The rules are PyTorch's too, where every case has both types and both orders. Here each takes some tenths of a second.
@pytest.mark.parametrize(("place", "name"), list(enumerate(CASES)))
def test_derivatives_under_jit(place, name):
    function, shapes = CASES[name]
    given = arguments(shapes, np.float64 if place % 3 == 0 else np.complex128)
    order = 2 if name in ("invsqrtm", "solve", "cholesky") else 1
    check_grads(jax.jit(lambda *x: flat(function(*x))), given, order, eps=1e-5, atol=1e-6, rtol=1e-6)


def test_vmap_and_grad_without_jit():
    a, b = jax.numpy.asarray(covariances(2, 3)), np.arange(12.0).reshape(4, 3)
    found = jax.vmap(haarflow.solve, (None, 0))(a, b)
    np.testing.assert_allclose(found, [np.linalg.solve(a, row) for row in b], rtol=1e-13)
    np.testing.assert_allclose(jax.vmap(jax.grad(haarflow.logdet))(a), np.linalg.inv(a), rtol=1e-12)
    assert jax.jit(haarflow.status)(-a).tolist() == [1, 1]
    with pytest.raises(np.linalg.LinAlgError, match="item 0 is not positive definite"):
        jax.grad(haarflow.logdet)(-a[0])
    with pytest.raises(Exception, match="item 0 is not positive definite"):
        jax.jit(haarflow.logdet)(-a).block_until_ready()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_at_repeated_eigenvalues(name):
    function, slope = FUNCTIONS[name]
    w = covariances(1, 3)[0]
    found = jax.jit(jax.grad(lambda a: (w * function(a)).sum()))(4 * np.eye(3))
    np.testing.assert_allclose(found, slope * w, rtol=1e-13)


def test_a_bad_item_spoils_only_its_own_gradient():
    a = np.stack([4 * np.eye(2), -np.eye(2)])
    found = jax.grad(lambda x: haarflow.sqrtm(x, check=False).sum())(a)
    np.testing.assert_array_equal(found, [np.full((2, 2), 0.25), np.full((2, 2), np.nan)])


def test_single_precision_is_the_default():
    jax.config.update("jax_enable_x64", False)
    found = jax.jit(jax.grad(lambda a: haarflow.solve(a, [1, 1]).sum()))(2 * jax.numpy.eye(2))
    assert found.dtype == np.float32
    narrow = 4 * jax.numpy.eye(2, dtype="bfloat16")
    assert jax.jit(lambda x: x * haarflow.sqrtm(narrow))(3.0)[0, 0] == 6
    np.testing.assert_array_equal(found, np.full((2, 2), -0.25))
