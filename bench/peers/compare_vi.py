"""The default run of `haarflow vi` on a logistic model, and the same descents in PyTorch, timed in turns."""

import csv
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from compare_flow import tune_process
from harness import LONG_RUN, RUNS, Bench
from torch_vi import WIDE_RULES, Descents

Start = tuple[str, float]
METHODS = ["naive", "proximal", "projected"]


def write_table(path: Path) -> None:
    """351 rows of 34 correlated features, and a class."""
    random = np.random.default_rng(0)
    x = random.normal(size=(351, 34)) + random.normal(size=(351, 4)) @ random.normal(size=(4, 34))
    np.savetxt(path, np.c_[x, x[:, :8].sum(1) + random.normal(size=351) > 0], delimiter=",", fmt="%.6g")


def signed_rows(table: Path) -> torch.Tensor:
    cells = np.loadtxt(table, delimiter=",", dtype=str)
    x = cells[:, :-1].astype(float)
    x = (x - x.mean(0)) / np.where(np.ptp(x, axis=0) > 0, x.std(0), np.inf)
    return torch.from_numpy(np.c_[np.ones(len(x)), x] * np.where(cells[:, -1:] == cells[0, -1], 1, -1))


def run_peer(bench: Bench, peer: Descents, starts: list[Start], recorded: list[int], workers: int) -> dict[Start, Any]:
    """Each worker is a Python thread with its share of the starts and of the threads."""

    def run(share: list[Start]) -> dict[Start, Any]:
        torch.set_flush_denormal(True)
        torch.set_num_threads(bench.threads // workers)
        with torch.inference_mode():
            return dict(zip(share, peer.run(share, recorded).tolist(), strict=True))

    with ThreadPoolExecutor(workers) as pool:
        shares = pool.map(run, [starts[k::workers] for k in range(min(workers, len(starts)))])
        return {start: curve for share in shares for start, curve in share.items()}


def compare_vi(bench: Bench, table: Path | None) -> dict[str, Any]:
    """haarflow is timed as a whole command. The peer finds no optimum, and reads and writes no file."""
    tune_process(bench)
    if table is None:
        write_table(table := bench.scratch / "table.csv")
    z = signed_rows(table).to(bench.device)
    options = ["--data", table, "--response", z.shape[1], "--model", "logistic", "--no-figures"]
    command = partial(bench.command, "vi", *options, "--out", bench.scratch / "vi")
    floor = command()["smoothness"] ** -0.5
    curves: dict[Start, dict[int, float]] = {}  # Like haarflow, the peer runs equal projected starts only once.
    with (bench.scratch / "vi/looseness.csv").open() as file:
        for row in csv.DictReader(file):
            scale = max(float(row["rho"]), floor if row["method"] == "projected" else 0)
            curves.setdefault((row["method"], scale), {})[int(row["iteration"])] = float(row["objective"])
    starts = sorted(curves, key=lambda start: METHODS.index(start[0]))
    recorded = list(curves[starts[0]])

    def time_peer(wide: str, iterations: list[int], layout: tuple[int, int]) -> float:
        block, workers = layout
        found: dict[Start, Any] = {}
        seconds = bench.time(
            lambda: found.update(run_peer(bench, Descents(z, wide, block), starts, iterations, workers))
        )
        for start in starts:
            np.testing.assert_allclose(found[start], [curves[start][t] for t in iterations], rtol=1e-9, err_msg=wide)
        return seconds

    on_cpu = bench.device.type == "cpu"
    layouts = list(product([512, 2048, 8192, 32768], {1, bench.threads})) if on_cpu else [(1 << 20, 1)]
    best = {wide: min(layouts, key=partial(time_peer, wide, [50])) for wide in WIDE_RULES}
    ours: list[float] = []
    theirs: dict[str, list[float]] = {wide: [] for wide in best}
    for _ in range(RUNS):
        ours.append(bench.time(command))
        for wide, layout in best.items():
            if not theirs[wide] or theirs[wide][0] < LONG_RUN:
                theirs[wide].append(time_peer(wide, recorded, layout))
    steps = len(starts) * recorded[-1]
    peers = {
        f"torch {wide}": {
            "rate": steps / statistics.median(theirs[wide]),
            "seconds": theirs[wide],
            "best": f"{workers} x {block} rows",
        }
        for wide, (block, workers) in best.items()
    }
    return {"case": "vi", "haarflow": steps / statistics.median(ours), "seconds": ours, "peers": peers}
