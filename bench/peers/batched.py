"""Times the Python module's batched operations beside NumPy, SciPy and PyTorch. `scripts/compare batched` starts it."""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import torch
from scipy.stats import ortho_group
from threadpoolctl import threadpool_limits

import haarflow

Form = Callable[[Any], Any]  # From some of the matrices to their results.
FLOOR = 1.0  # It raises about half of the singular values.
GAMMA = 0.5


def numpy_logdet(a: Any) -> Any:
    return 2 * np.log(np.linalg.cholesky(a).diagonal(axis1=1, axis2=2)).sum(1)


def torch_logdet(a: Any) -> Any:
    return 2 * torch.linalg.cholesky(a).diagonal(dim1=1, dim2=2).log().sum(1)


def on_tensor(form: Form) -> Form:
    return lambda a: form(torch.from_numpy(a))


def plain_scipy_haar(a: Any) -> Any:
    return ortho_group.rvs(a.shape[1], size=len(a))


def scipy_haar(a: Any) -> Any:
    """With NumPy's newer generator, whose normal numbers come faster than the default's."""
    return ortho_group.rvs(a.shape[1], size=len(a), random_state=np.random.default_rng()).reshape(a.shape)


def clamp(linalg: Any, c: Any) -> Any:
    u, s, vt = linalg.svd(c)
    return u * s.clip(FLOOR)[:, None] @ vt


def numpy_prox(c: Any) -> Any:
    result = c.copy()
    x = np.einsum("nii->ni", result)
    root = (np.sqrt(x * x + 4 * GAMMA) + abs(x)) / 2
    x[:] = np.where(x < 0, GAMMA / root, root)
    return result


# A symmetric matrix is its own transpose, which is the order that LAPACK wants: the ".mT" forms save a transposition.
PEERS: dict[str, dict[str, dict[str, Form]]] = {
    "logdet": {
        "NumPy": {
            "slogdet": lambda a: np.linalg.slogdet(a)[1],
            "cholesky": numpy_logdet,
            "cholesky .mT": lambda a: numpy_logdet(a.swapaxes(1, 2)),
        },
        "PyTorch": {
            "logdet": on_tensor(torch.logdet),
            "cholesky": on_tensor(torch_logdet),
            "cholesky .mT": on_tensor(lambda a: torch_logdet(a.mT)),
        },
    },
    "eigenvalues": {
        "NumPy": {"eigvalsh": np.linalg.eigvalsh},
        "PyTorch": {"eigvalsh": on_tensor(torch.linalg.eigvalsh)},
    },
    "haar": {"SciPy": {"ortho_group": scipy_haar}},
    "clamp_singular_values": {
        "NumPy": {"svd": partial(clamp, np.linalg)},
        "PyTorch": {"svd": on_tensor(partial(clamp, torch.linalg))},
    },
    "entropy_prox": {"NumPy": {"copy": numpy_prox}},
}


def seconds_of(work: Callable[[], object]) -> float:
    """Without the time to free the result."""
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    del result
    return seconds


@dataclass
class Layout:
    """A form on one worker with all the library's own threads, or on a worker for each core with one each."""

    name: str
    form: Form
    workers: int
    threads: int
    rows: int

    def __str__(self) -> str:
        return f"{self.name}, {self.workers} x {self.rows} at a time"

    def time(self, a: Any) -> float:
        """The slices' results are not joined, which would cost the peer a copy."""
        slices = [a[first : first + self.rows] for first in range(0, len(a), self.rows)]
        share = self.threads // self.workers
        pool = ThreadPoolExecutor(self.workers, initializer=torch.set_num_threads, initargs=(share,))
        with threadpool_limits(share, "blas"), pool:
            list(pool.map(self.form, [a[:2]] * self.workers))
            return seconds_of(lambda: list(pool.map(self.form, slices)))


def best_layout(forms: dict[str, Form], a: Any, threads: int) -> Layout:
    shares = [(1, len(a))] + [(threads, -(-len(a) // (threads * parts))) for parts in (1, 16, 128)]
    layouts = [Layout(name, form, workers, threads, rows) for name, form in forms.items() for workers, rows in shares]
    finalists = sorted(layouts, key=lambda layout: layout.time(a))[:3]
    return min(finalists, key=lambda layout: min(layout.time(a) for _ in range(2)))


def check(operation: str, ours: Any, form: Form, a: Any) -> None:
    theirs = np.asarray(form(a))
    if operation != "haar":
        np.testing.assert_allclose(ours, theirs, rtol=1e-11, atol=1e-11, equal_nan=False)
        return
    for q in (ours, theirs):  # The random numbers differ, so both must obey the same laws.
        np.testing.assert_allclose(q @ q.swapaxes(1, 2) - np.eye(a.shape[1]), 0, atol=1e-12, equal_nan=False)
        np.testing.assert_allclose(np.trace(q, axis1=1, axis2=2).mean(), 0, atol=5 / np.sqrt(len(a)), equal_nan=False)


def compare(operation: str, a: Any, threads: int, runs: int) -> dict[str, Any]:
    """Medians of runs that take turns, so that a machine whose speed drifts moves all of them."""
    options: dict[str, Any] = {"backend": "cpu", "threads": threads}
    a = np.tril(a) if operation == "entropy_prox" else a
    arguments: dict[str, dict[str, Any]] = {
        "haar": {"dim": a.shape[1], "count": len(a)},
        "clamp_singular_values": {"c": a, "floor": FLOOR},
        "entropy_prox": {"c": a, "gamma": GAMMA},
    }
    options |= arguments.get(operation, {"a": a})
    ours = partial(getattr(haarflow, operation), **options)
    layouts = {peer: best_layout(forms, a, threads) for peer, forms in PEERS[operation].items()}
    for layout in layouts.values():
        check(operation, ours(), layout.form, a)

    def time_ours() -> float:
        time.sleep(0.2)  # A peer's threads spin for a while after their work.
        return seconds_of(ours)

    if operation == "haar":
        layouts["SciPy, untuned"] = Layout("ortho_group.rvs(dim, size)", plain_scipy_haar, 1, threads, len(a))
    timers = {peer: partial(layout.time, a) for peer, layout in layouts.items()} | {"haarflow": time_ours}
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(runs)]
    median = {name: statistics.median(times[name] for times in rounds) for name in timers}
    peers = {
        peer: {"seconds": median[peer], "ratio": median[peer] / median["haarflow"], "best": str(layout)}
        for peer, layout in layouts.items()
    }
    return {"operation": operation, "seconds": median["haarflow"], "peers": peers, "runs": rounds}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/compare batched", description=__doc__)
    parser.add_argument("operations", nargs="*", default=list(PEERS), help=f"[{' '.join(PEERS)}]")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--dim", type=int, default=48)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    args = parser.parse_args()
    if set(args.operations) - set(PEERS) or min(args.count, args.dim - 1, args.threads, args.runs) < 1:
        parser.error(f"the operations are {', '.join(PEERS)}; --dim is at least 2, and the other numbers at least 1")

    # Rotated spectra, symmetric only to rounding, as a user's are.
    q = haarflow.haar(dim=args.dim, count=args.count, backend="cpu")
    a = (q * np.random.default_rng(0).uniform(0.1, 2, (args.count, 1, args.dim))) @ q.swapaxes(1, 2)
    del q
    versions = {"NumPy": np.__version__, "SciPy": scipy.__version__, "PyTorch": str(torch.__version__)}
    print(*(f"{name} {version}," for name, version in versions.items()), end=" ")
    print(f"{args.threads} threads, {args.count} matrices at D = {args.dim}")
    rows = []
    for operation in args.operations:
        rows.append(compare(operation, a, args.threads, args.runs))
        for name, peer in rows[-1]["peers"].items():
            print(
                f"{operation:21} haarflow {1e3 * rows[-1]['seconds']:7.1f} ms   {name:15}"
                f"{1e3 * peer['seconds']:8.1f} ms{peer['ratio']:7.2f} x   (best: {peer['best']})"
            )
        sys.stdout.flush()
    if args.json:
        args.json.write_text(json.dumps({"versions": versions, "threads": args.threads, "rows": rows}))


if __name__ == "__main__":
    main()
