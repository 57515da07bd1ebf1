"""Black-box inference with Python's functions, and its two steps on arrays."""

import inspect
import pickle
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import assert_same_bits, python

import haarflow
from haarflow import _core, black_box_vi

PRECISION = np.array([[4.0, 1], [1, 2]])
MEAN = np.array([3.0, -1])


def gaussian(z):
    gradients = (MEAN - z) @ PRECISION
    return ((z - MEAN) * gradients).sum(1) / 2, gradients


def failing_in_iteration_3(spoil):
    reached = []

    def log_density(z):
        reached.append(None)
        return spoil(z) if len(reached) == 16 + 12 + 4 else gaussian(z)  # The start's batches and probes come first.

    return black_box_vi(log_density, 2, 5)


@pytest.mark.parametrize("dim", [1, 2, 7, 48])
def test_the_steps_match_numpy(dim):
    c = np.random.default_rng(dim).normal(size=(9, dim, dim))
    u, s, vt = np.linalg.svd(c)
    expected = u * np.maximum(s, 0.5)[:, None] @ vt
    np.testing.assert_allclose(haarflow.clamp_singular_values(c, 0.5), expected, rtol=0, atol=1e-12)
    assert_same_bits(haarflow.clamp_singular_values(c[0], 0.5), haarflow.clamp_singular_values(c, 0.5, threads=3)[0])
    expected = np.where(np.eye(dim), (c + np.sqrt(c**2 + 8)) / 2, np.tril(c))
    np.testing.assert_allclose(haarflow.entropy_prox(np.tril(c), 2), expected, rtol=1e-14)
    assert haarflow.entropy_prox(c[:0], 1).shape == (0, dim, dim)


def test_the_steps_refuse_bad_input():
    c = [[[0, 0], [3, 0]], [[1, 2], [3, 4]]]
    with pytest.raises(haarflow.InvalidArgument, match="item 1 is not lower triangular"):
        haarflow.entropy_prox(c, 1)
    np.testing.assert_array_equal(haarflow.entropy_prox(c, 1, check=False), [[[1, 0], [3, 1]], np.full((2, 2), np.nan)])
    for matrix, floor, words in [(1j * np.eye(2), 1, "complex"), ([1, 2], 1, "`c` has shape"), (c, "1", "`floor`")]:
        with pytest.raises(haarflow.InvalidArgument, match=words):
            haarflow.clamp_singular_values(matrix, floor)


def test_it_recovers_a_gaussian_and_its_evidence():
    result = pickle.loads(pickle.dumps(black_box_vi(gaussian, 2, 5)))
    np.testing.assert_allclose(result.mean, MEAN)
    np.testing.assert_allclose(result.factor, np.linalg.cholesky(np.linalg.inv(PRECISION)), atol=0.03)
    np.testing.assert_allclose(result.sd, np.linalg.norm(result.factor, axis=1))
    assert result.elbo == pytest.approx(np.log(2 * np.pi / np.sqrt(7)), abs=0.003)
    assert result.converged
    assert result.objective.shape == (1000,)
    again = black_box_vi(gaussian, 2, 5, iterations=0, mean=result.mean, factor=result.factor)
    assert again.elbo == pytest.approx(result.elbo, abs=0.003)


def test_defaults_are_the_librarys():
    parameters = inspect.signature(black_box_vi).parameters
    defaults = _core.defaults()["black_box"]
    assert defaults.pop("mean").size == defaults.pop("factor").size == 0
    assert {name: parameters[name].default for name in defaults} == defaults


def test_one_dimension_in_single_precision_raises_no_false_alarm():
    def log_density(z):
        z = z.astype(np.float32) - 100
        return -(z**2) * 1.5, -3 * z[:, 0]

    assert black_box_vi(log_density, 1, 3).observed_smoothness <= 3
    with pytest.warns(haarflow.HaarflowWarning, match="at least 2.99"):
        black_box_vi(log_density, 1, 2.9)


def test_the_function_may_keep_and_change_its_points_and_call_haarflow():
    kept = []

    def log_density(z):
        outputs = gaussian(z)
        z[:] = haarflow.logdet(np.eye(2))
        kept.append(z)
        return outputs

    def fit(function):
        return black_box_vi(function, 2, 5, method="projected", iterations=200, tolerance=1).factor

    with ThreadPoolExecutor(2) as pool:
        assert_same_bits(*pool.map(fit, [log_density, gaussian]))
    assert not np.any(kept)


def test_pytorch_may_give_the_gradient():
    torch = pytest.importorskip("torch")

    def log_density(points):
        z = torch.from_numpy(points).requires_grad_()
        log_p = torch.distributions.Normal(2.0, 0.5).log_prob(z).sum(1)
        return log_p, torch.autograd.grad(log_p.sum(), z)[0]

    np.testing.assert_allclose(black_box_vi(log_density, 2, 4).sd, 0.5, atol=0.03)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda z: (np.full(len(z), np.nan), z), r"log p is nan at point 0, \("),
        (lambda z: (z[:, 0], z.T), r".*`gradients` has shape \(2, 32\), but must have shape \(32, 2\)"),
        (lambda z: (0.0, z), r".*`log_p` has shape \(\)"),
        (lambda z: (z[:, 0], None), ".*`gradients`"),
        (lambda z: (z[:, 0], 1j * z), ".*complex"),
        (lambda z: z[:, 0], ".*must return the pair"),
    ],
)
def test_a_wrong_answer_is_named(spoil, words):
    with pytest.raises(haarflow.RuntimeFailure, match="in iteration 3: " + words):
        failing_in_iteration_3(spoil)


def test_an_exception_is_chained_and_ctrl_c_passes():
    with pytest.raises(haarflow.RuntimeFailure, match="in iteration 3: KeyError: '100%s é'") as caught:
        failing_in_iteration_3(lambda z: {}["100%s é"])
    assert isinstance(caught.value.__cause__, KeyError)
    assert caught.value.__cause__.__traceback__ is not None
    with pytest.raises(KeyboardInterrupt):
        failing_in_iteration_3(lambda z: signal.raise_signal(signal.SIGINT))


@pytest.mark.parametrize("option", [{"mean": [1, 2, 3]}, {"factor": [1, 0, 0, 1]}, {"samples": 2.5}, {"step": "1"}])
def test_a_bad_option_is_named(option):
    with pytest.raises(haarflow.InvalidArgument, match=next(iter(option))):
        black_box_vi(gaussian, 2, 5, **option)


def test_the_manuals_example_runs():
    manual = (Path(__file__).parents[2] / "docs/black-box.md").read_text()
    assert "converged=True" in python("\n".join(re.findall(r"^```python\n(.*?)^```", manual, re.M | re.S)))


def test_without_smoothness_the_units_do_not_matter():
    rng = np.random.default_rng(0)
    x = np.column_stack(
        [np.ones(300), rng.normal(5e4, 1e4, 300), rng.normal(0.03, 0.005, 300), 1990 + np.arange(300) / 10]
    )
    y = x @ [-4e5, 2, -1e6, 300] + 5e3 * rng.normal(size=300)

    def regression(z):
        residuals = (y - z @ x.T) / 5e3
        return -(residuals**2).sum(1) / 2, residuals @ x / 5e3

    fit = black_box_vi(regression, 4)
    inverse = np.linalg.pinv(x / x.max(0)) / x.max(0)[:, None]
    sd = 5e3 * np.linalg.norm(inverse, axis=1)
    assert fit.converged
    np.testing.assert_allclose((fit.mean - inverse @ y) / sd, 0, atol=0.01)
    np.testing.assert_allclose(fit.sd, sd, rtol=0.03)


def test_without_smoothness_it_goes_past_the_mode():
    """For log p = a t - exp(t), the best Gaussian has the variance 1 / a, and lies half of that below the mode."""
    a, units = np.array([1.0, 3, 50]), np.array([1e-6, 1, 1e7])

    def log_gamma(z):
        with np.errstate(over="ignore", invalid="ignore"):
            t = z / units
            return (a * t - np.exp(t)).sum(1), (a - np.exp(t)) / units

    fit = black_box_vi(log_gamma, 3)
    assert fit.converged
    np.testing.assert_allclose((fit.mean / units - np.log(a) + 0.5 / a) * np.sqrt(a), 0, atol=0.05)
    np.testing.assert_allclose(fit.sd / units, a**-0.5, rtol=0.05)


def test_without_smoothness_a_density_without_a_mode_is_named():
    with pytest.raises(haarflow.RuntimeFailure, match="no mode"):
        black_box_vi(lambda z: (z[:, 0], np.ones_like(z)), 1)
    with pytest.raises(haarflow.InvalidArgument, match="`method` naive takes its step from `smoothness`"):
        black_box_vi(gaussian, 2, method="naive")


def test_without_smoothness_it_stays_out_of_a_funnels_neck():
    """For v ~ N(0, 9) and k coordinates N(0, exp(v)), the best Gaussian has v ~ N(0, 1 / (1/9 + k/2))."""

    def funnel(z):
        with np.errstate(over="ignore", invalid="ignore"):
            v, pulled = z[:, 0], z[:, 1:] * np.exp(-z[:, :1])
            squares = (z[:, 1:] * pulled).sum(1)
            return -(v**2) / 18 - 4.5 * v - squares / 2, np.column_stack([-v / 9 - 4.5 + squares / 2, -pulled])

    fit = black_box_vi(funnel, 10)
    assert fit.mean[0] ** 2 / 18 < 0.01 * np.sqrt(10)  # What that costs in nats is within the default tolerance.
    assert fit.sd[0] == pytest.approx((1 / 9 + 4.5) ** -0.5, rel=0.1)
