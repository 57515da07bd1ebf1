"""Times whole calls of the factorisations beside NumPy and PyTorch on one thread, or beside PyTorch on a card.

`scripts/compare linalg` starts it.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import haarflow

OPERATIONS = ["eigh", "svd", "qr", "solve", "inv", "cholesky"]
Row = dict[str, Any]


def inputs_of(operation: str, dim: int, count: int, dtype: str) -> list[Any]:
    """Gaussian matrices, or their covariances; for `solve`, one right-hand side each."""
    rng = np.random.default_rng(0)

    def normal(cols: int) -> Any:
        x = rng.normal(size=(count, dim, cols))
        return x + 1j * rng.normal(size=x.shape) if dtype.startswith("complex") else x

    if operation in ("eigh", "eigvalsh", "cholesky"):
        x = normal(2 * dim + 4)
        return [(x @ x.conj().swapaxes(1, 2) / x.shape[2]).astype(dtype)]
    return [normal(cols).astype(dtype) for cols in ([dim, 1] if operation == "solve" else [dim])]


def check(operation: str, given: list[Any], result: Any) -> None:
    """The residual of some items, against 30 D epsilons."""

    def sample(x: Any) -> Any:
        return np.asarray(x[-64:].cpu() if isinstance(x, torch.Tensor) else x[-64:]).astype(complex)

    a, b = sample(given[0]), sample(given[-1])
    x, *more = [sample(part) for part in (result if isinstance(result, tuple) else [result])]
    products: dict[str, Callable[[], tuple[Any, Any, Any]]] = {
        "eigh": lambda: (a, more[0], more[0] * x[:, None]),
        "eigvalsh": lambda: (x[:, None], x[:, :, None], (abs(a) ** 2).sum((1, 2), keepdims=True)),
        "svd": lambda: (x * more[0][:, None], more[1], a),
        "svdvals": lambda: (x[:, None], x[:, :, None], (abs(a) ** 2).sum((1, 2), keepdims=True)),
        "qr": lambda: (x, more[0], a),
        "solve": lambda: (a, x, b),
        "inv": lambda: (a, x, np.eye(a.shape[1])),
        "cholesky": lambda: (x, x.conj().swapaxes(1, 2), a),
    }
    left, right, expected = products[operation]()
    norm = partial(np.linalg.norm, axis=(1, 2))
    epsilon = (torch.finfo if isinstance(given[0], torch.Tensor) else np.finfo)(given[0].dtype).eps
    if not (norm(left @ right - expected) <= 30 * a.shape[1] * epsilon * norm(left) * norm(right)).all():
        raise SystemExit(f"{operation} is wrong at D = {a.shape[1]}")


def compare(operation: str, dim: int, dtype: str, args: argparse.Namespace) -> Row:
    """Medians of runs that take turns, so that a machine whose speed drifts moves all of them."""
    count = max(args.entries // dim**2, 16)
    arrays = inputs_of(operation, dim, count, dtype)
    tensors = [torch.from_numpy(array).to(args.backend) for array in arrays]
    on_card = args.backend != "cpu"
    given = tensors if on_card else arrays
    calls: dict[str, Callable[[], Any]] = {
        "haarflow": partial(getattr(haarflow, operation), *given, backend=args.backend, threads=1),
        "PyTorch": partial(getattr(torch.linalg, operation), *tensors),
        "copy": lambda: [tensor.clone() for tensor in tensors] if on_card else [array.copy() for array in arrays],
    }
    if not on_card:
        calls["NumPy"] = partial(getattr(np.linalg, operation), *arrays)

    def seconds_of(call: Callable[[], object]) -> float:
        start = time.perf_counter()
        result = call()
        if on_card:
            torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        del result
        return seconds

    check(operation, given, calls["haarflow"]())
    rounds = [{name: seconds_of(call) for name, call in calls.items()} for _ in range(args.runs + 1)][1:]
    seconds = {name: statistics.median(times[name] for times in rounds) for name in calls}
    peer = min(set(calls) - {"haarflow", "copy"}, key=seconds.__getitem__)
    row = {"operation": operation, "dtype": dtype, "dim": dim, "count": count, "seconds": seconds, "peer": peer}
    return row | {"ratio": seconds[peer] / seconds["haarflow"]}


def draw(rows: list[Row], title: str, path: Path) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    mpl.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "haarflow", "font.family": "sans-serif", "font.size": 10}
    types, dims = [list(dict.fromkeys(row[key] for row in rows)) for key in ("dtype", "dim")]
    operations = list(dict.fromkeys(row["operation"] for row in rows))
    figure = Figure(figsize=(9, 2.1 * len(types) + 0.5), layout="constrained")
    for axes, dtype in zip(figure.subplots(len(types), sharey=True, squeeze=False)[:, 0], types, strict=True):
        for place, dim in enumerate(dims):
            ratios = [row["ratio"] for row in rows if (row["dtype"], row["dim"]) == (dtype, dim)]
            left = np.arange(len(operations)) + 0.88 * ((place + 0.5) / len(dims) - 0.5)
            colour = mpl.colormaps["viridis"](0.85 * place / max(len(dims) - 1, 1))
            bars = axes.bar(left, np.subtract(ratios, 1), 0.82 / len(dims), 1, color=colour, label=f"D = {dim}")
            axes.bar_label(bars, [f"{ratio:.{int(ratio < 9.95)}f}" for ratio in ratios], fontsize=8)
        axes.set(yscale="log", ylabel=dtype, ylim=(1, 1.6 * max(row["ratio"] for row in rows)))
        axes.set_xticks(range(len(operations)), operations)
        axes.set_yticks([1, 3, 10, 30], ["1×", "3×", "10×", "30×"])  # noqa: RUF001
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(dims), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)


def main() -> None:
    known = [*OPERATIONS, "eigvalsh", "svdvals"]
    parser = argparse.ArgumentParser(prog="scripts/compare linalg", description=__doc__)
    parser.add_argument("operations", nargs="*", default=OPERATIONS, help=f"[{' '.join(known)}]")
    parser.add_argument("--dims", type=int, nargs="+", default=[3, 8, 16, 32, 48])
    parser.add_argument("--types", nargs="+", default=["float64", "float32"])
    parser.add_argument("--entries", type=int, default=2**21, help="of the matrices of a batch, in all")
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    parser.add_argument("--picture", type=Path, help="draw the ratios into this .svg or .png file")
    args = parser.parse_args()
    if set(args.operations) - set(known) or min(*args.dims, args.entries, args.runs) < 1:
        parser.error(f"the operations are {', '.join(known)}, and the numbers are at least 1")

    if args.backend == "cpu":
        from threadpoolctl import threadpool_limits

        threadpool_limits(1)

    torch.set_num_threads(1)
    versions = {"NumPy": np.__version__, "PyTorch": str(torch.__version__)}
    print(", ".join(f"{name} {version}" for name, version in versions.items()))
    print("For each D: microseconds a matrix, speed over the faster peer, and time over a copy's.")
    rows: list[Row] = []
    for operation in args.operations:
        for dtype in args.types:
            print(f"{operation:9}{dtype:11}", end="")
            for dim in args.dims:
                rows.append(row := compare(operation, dim, dtype, args))
                own = row["seconds"]["haarflow"]
                figures = f"{1e6 * own / row['count']:8.3f} {row['ratio']:5.1f}x {own / row['seconds']['copy']:5.1f}"
                print(f" |{dim:3}:{figures}", end="", flush=True)
            print()
    if args.json:
        args.json.write_text(json.dumps({"versions": versions, "backend": args.backend, "rows": rows}))
    if args.picture:
        peers = "the faster of NumPy and PyTorch, on one thread" if args.backend == "cpu" else "PyTorch, on a card"
        draw(rows, f"Speed over {peers}", args.picture)


if __name__ == "__main__":
    main()
