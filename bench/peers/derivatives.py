"""Times forward plus backward of `invsqrtm` beside the same through torch.linalg.eigh, and one small call beside NumPy.

`scripts/compare derivatives` starts it.
"""

import argparse
import os
import statistics
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

import haarflow


def through_eigh(a: Any) -> Any:
    w, v = torch.linalg.eigh(a)
    return v * w.rsqrt()[..., None, :] @ v.mT


def gradient(function: Callable[[Any], Any], a: Any, weights: Any) -> Any:
    return torch.autograd.grad(function(a), a, weights)[0]


def medians(calls: list[Callable[[], object]], number: int, runs: int) -> list[float]:
    """Seconds for one call, from runs that take turns."""
    rounds = [[timeit.timeit(call, number=number) / number for call in calls] for _ in range(runs + 1)][1:]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/compare derivatives", description=__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--runs", type=int, default=9)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    print(f"PyTorch {torch.__version__}, NumPy {np.__version__}, {args.threads} threads")

    for dtype in (torch.float64, torch.float32):
        for dim in (16, 32):
            x, weights = torch.randn(4096, dim, 2 * dim, dtype=dtype), torch.randn(4096, dim, dim, dtype=dtype)
            a, weights = (x @ x.mT / (2 * dim)).requires_grad_(), weights + weights.mT
            ours = partial(gradient, partial(haarflow.invsqrtm, threads=args.threads), a, weights)
            # The peer's own gradient loses digits at close eigenvalues, so it is taken in double precision.
            expected = gradient(through_eigh, a.detach().double().requires_grad_(), weights.double())
            if not (ours() - expected).norm() < torch.finfo(dtype).eps ** 0.5 * expected.norm():
                raise SystemExit(f"the gradient is wrong at D = {dim}")
            own, peer = medians([ours, partial(gradient, through_eigh, a, weights)], 1, args.runs)
            times = f"{1e3 * own:6.1f} ms; PyTorch {1e3 * peer:6.1f} ms; {peer / own:.2f} x"
            print(f"invsqrtm of 4096 at D = {dim}, {dtype}: {times}")

    small = np.eye(3) + 0.1
    own, peer = medians([partial(haarflow.cholesky, small), partial(np.linalg.cholesky, small)], 10_000, args.runs)
    print(f"one 3 x 3 cholesky: {1e6 * own:.2f} us; NumPy {1e6 * peer:.2f} us; {own / peer:.2f} of its time")


if __name__ == "__main__":
    main()
