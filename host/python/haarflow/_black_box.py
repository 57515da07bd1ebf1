"""Variational inference for a density of the user's own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._arrays import Floats, is_instance, on_host, whole_number
from ._call import Call, Callback
from ._errors import InvalidArgument
from ._results import Result


@dataclass(frozen=True, eq=False, repr=False)
class BlackBoxResult(Result):
    """The result of `black_box_vi`: q is the law of mean + factor @ u, where u has covariance I."""

    mean: Floats
    sd: Floats
    """The marginal standard deviations."""
    factor: Floats
    """Lower triangular. The covariance is factor @ factor.T for either base."""
    elbo: float
    """From fresh draws. It includes whatever constant log p does."""
    elbo_se: float
    looseness: float
    """An estimate of how far the ELBO is below its maximum, in nats. Far from there it may be much too low."""
    converged: bool
    worse_than_start: bool
    observed_smoothness: float
    """What `smoothness` must be at least, by the gradients that were seen."""
    objective: Floats
    """The negative ELBO before each iteration, from that iteration's draws."""


def _floats(name: str, value: Any, shape: tuple[int, ...]) -> Floats:
    array = on_host(name, value.detach() if is_instance(value, "torch", "Tensor") else value)
    if array.dtype.kind == "c":
        raise InvalidArgument(f"`{name}` is complex, but must be real")
    if [size for size in array.shape if size != 1] != [size for size in shape if size != 1]:
        raise InvalidArgument(f"`{name}` has shape {array.shape}, but must have shape {shape}")
    return np.require(array, np.float64, ("C", "A"))


def black_box_vi(
    log_density: Callable[[Floats], tuple[Any, Any]],
    dim: int,
    smoothness: float | None = None,
    *,
    method: str = "proximal",
    iterations: int = 1000,
    samples: int | None = None,
    step: float | None = None,
    degrees_of_freedom: float | None = None,
    rho: float | None = None,
    mean: Any = None,
    factor: Any = None,
    tolerance: float | None = None,
    seed: int | None = 0,
    progress: Callback | None = None,
) -> BlackBoxResult:
    """Fits a Gaussian or a Student-t with full covariance to a density, by stochastic gradient descent.

    It warns if it has not converged, ends worse than it began, or sees gradients that contradict `smoothness`. If
    `log_density` raises, or returns a wrong shape or a number that is not finite, RuntimeFailure names the iteration;
    an exception is its `__cause__`.

    Args:
        log_density: From a NumPy array of points, of shape (samples, dim), to the pair of log p, up to a constant, and
            its gradient: arrays of any framework, of shapes (samples,) and (samples, dim).
        dim: From 1 to 8192.
        smoothness: M, a Lipschitz constant of that gradient, for the paper's method. Without it, the descent starts
            from the mode and its curvature, and steps in q's own units, so those of the parameters do not matter.
        method: With `smoothness`: "naive", "projected" or "proximal".
        iterations: The step is constant in the first half. In the second it falls, and the iterates are averaged.
        samples: An even number. By default 4 (dim + 1), twice that for Student-t, and at least 32.
        step: The first step size. By default 1 / M, or half of that for "projected", or 1 / 4 without M; and less with
            fewer `samples`.
        degrees_of_freedom: Above 2, for a standardised multivariate Student-t base.
        rho: The start's factor is rho I; by default 1 / sqrt(M), or 1 without M.
        mean: The start's mean; by default 0.
        factor: The start's factor, in place of `rho`: lower triangular.
        tolerance: It has converged if `looseness` is at most this; by default 0.01 sqrt(dim), and at most 0.1.
    """
    given = dict(locals())
    if not callable(log_density):
        raise InvalidArgument("`log_density` must be a function that returns log p and its gradient")
    dim = whole_number("dim", dim, 1, 8192)
    given["mean"] = None if mean is None else _floats("mean", mean, (dim,)).ravel()
    given["factor"] = None if factor is None else _floats("factor", factor, (dim, dim)).ravel()

    def checked(points: Floats) -> tuple[Floats, Floats]:
        count = len(points)
        outputs: object = log_density(points)
        if not isinstance(outputs, tuple | list) or len(outputs) != 2:
            found = type(outputs).__name__ + (f" of {len(outputs)}" if isinstance(outputs, tuple | list) else "")
            raise InvalidArgument(f"it must return the pair (log_p, gradients), not this {found}")
        return _floats("log_p", outputs[0], (count,)), _floats("gradients", outputs[1], (count, dim))

    with Call(given) as call:
        return BlackBoxResult(backend="cpu", **_core.black_box(call, checked, dim, given))
