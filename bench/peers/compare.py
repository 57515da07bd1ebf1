"""Times haarflow and its peers in one call, on the same threads or card. scripts/compare starts it."""

import argparse
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from compare_flow import FLOW_CASES, compare_flow
from compare_vi import compare_vi
from harness import LONG_RUN, RUNS, Bench
from torch_forms import FORMS, Form, haar

CASES = ["O8", "O16", "O32", "O48", "O64", "O128", "O784", "U48", "haar48", *FLOW_CASES, "vi"]
PEER_LAYERS = 8


def time_form(bench: Bench, form: Form, spectra: torch.Tensor, q: torch.Tensor) -> tuple[float, str]:
    def job(chunk: int) -> tuple[Callable[[], object], int]:
        inputs = spectra[:chunk]
        rotations = q.repeat(1, chunk // len(inputs), 1, 1)
        return partial(form, inputs, rotations), len(q) * rotations.shape[1] * len(inputs)

    # PyTorch 2.11 gets the LU factors of a batch of large matrices wrong when threads share it.
    dim = spectra.shape[1]
    return bench.best_rate(job, bench.largest_chunk(dim), may_share=form is not FORMS["textbook"] or dim <= 256)


def time_command(bench: Bench, options: list[object], least_steps: float) -> tuple[float, int]:
    """The median rate of the whole command, from its start to its files, and the steps of one run."""
    record: dict[str, Any] = {}

    def run(rotations: int) -> float:
        return bench.time(lambda: record.update(bench.command("sweep", *options, "--rotations", rotations)))

    rotations = 1
    while (seconds := run(rotations)) < bench.seconds or record["steps"] < least_steps:
        wanted = max(1.5 * bench.seconds / record["seconds"], least_steps / record["steps"])
        rotations = max(rotations + 1, int(np.ceil(rotations * wanted)))
    more = [run(rotations) for _ in range(RUNS - 1 if seconds < LONG_RUN else 0)]
    return record["steps"] / statistics.median([seconds, *more]), record["steps"]


def compare_sweep(bench: Bench, case: str) -> dict[str, Any]:
    dim, group = int(case[1:]), {"O": "orthogonal", "U": "unitary"}[case[0]]
    inputs, layers = (640, 32) if dim <= 256 else (32, PEER_LAYERS)
    values = np.exp(np.random.default_rng(0).uniform(-3, 3, (inputs, dim)))
    values /= values.mean(axis=1, keepdims=True)
    np.save(bench.scratch / "spectra.npy", values)
    options = ["--spectra", bench.scratch / "spectra.npy", "--group", group, "--out", bench.scratch / "run"]
    options += ["--no-bounds", "--no-figures", "--stop", 0]

    q_file = bench.scratch / "q.npy"
    bench.command("haar", "--dim", dim, "--count", 1, "--layers", PEER_LAYERS, "--group", group, "--out", q_file)
    bench.command("sweep", *options, "--layers", PEER_LAYERS, "--rotations", 1)
    ours = np.load(bench.scratch / "run/trajectories.npy")[:2, 0, 1:].T
    spectra, q = (torch.from_numpy(array).to(bench.device) for array in (values, np.load(q_file)))

    headline = case == "O48" and bench.device.type == "cuda"
    rate, steps = time_command(bench, [*options, "--layers", layers], 2e9 if headline else 0)
    row: dict[str, Any] = {"case": case, "haarflow": rate, "steps": steps, "peers": {}}
    for name, form in FORMS.items():
        torch.set_num_threads(1)
        np.testing.assert_allclose(form(spectra[:2], q)[:, 0].cpu(), ours, rtol=1e-7, atol=1e-12, err_msg=name)
        rate, best = time_form(bench, form, spectra, q)
        row["peers"][f"torch {name}"] = {"rate": rate, "best": best}
    if headline:
        rate, name = bench.best_counter("^vendor_sweep/", "steps_per_second")
        row["peers"]["cuBLAS + cuSOLVER"] = {"rate": rate, "best": name.split("/")[1]}
    return row


def compare_haar(bench: Bench, case: str) -> dict[str, Any]:
    """Both sides leave their matrices in the device's memory."""
    dim = int(case.removeprefix("haar"))
    q = haar(2, dim, bench.device)
    np.testing.assert_allclose((q @ q.mT).cpu(), np.tile(np.eye(dim), (2, 1, 1)), atol=1e-13)
    ours, _ = bench.best_counter(f"^haar/O{dim}/", "items_per_second")
    rate, best = bench.best_rate(lambda count: (partial(haar, count, dim, bench.device), count), 4096, base=2)
    return {"case": case, "haarflow": ours, "peers": {"torch QR": {"rate": rate, "best": best}}}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"O<D>, U<D>, haar<D>, a flow, vi [{' '.join(CASES)}]")
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--backend", default="cpu", help="cpu, cuda or cuda:N [cpu]")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=3, help="the least that a run of the command lasts [3]")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    parser.add_argument(
        "--compile", action="store_true", help="for flows, also time torch.compile, which takes minutes"
    )
    parser.add_argument("--table", type=Path, help="for vi: a CSV file with no header and the class last [synthetic]")
    args = parser.parse_args()
    for case in set(args.cases) - {*FLOW_CASES, "vi"}:
        if case.rstrip("0123456789") not in ("O", "U", "haar") or not case[-1].isdigit():
            parser.error(f"'{case}' is not O<D>, U<D>, haar<D>, vi or one of {', '.join(FLOW_CASES)}")
    if args.backend != "cpu" and not torch.cuda.is_available():
        sys.exit(f"compare: PyTorch {torch.__version__} finds no card")

    print(f"PyTorch {torch.__version__}, {args.backend}, {args.threads} threads; steps, matrices or samples a second")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.build, args.backend, args.threads, args.seconds, Path(scratch))
        for case in args.cases:
            if case in FLOW_CASES:
                row = compare_flow(bench, case, args.compile)
            elif case == "vi":
                row = compare_vi(bench, args.table)
            else:
                with torch.inference_mode():
                    row = compare_haar(bench, case) if case.startswith("haar") else compare_sweep(bench, case)
            rows.append(row)
            for name, peer in row["peers"].items():
                peer["ratio"] = row["haarflow"] / peer["rate"]
                print(
                    f"{case:7} haarflow {row['haarflow']:9.3g}   {name:18}{peer['rate']:9.3g}"
                    f"{peer['ratio']:8.2f} x   (best: {peer['best']})",
                    flush=True,
                )
    if args.json:
        args.json.write_text(json.dumps({"torch": torch.__version__, "threads": args.threads, "rows": rows}))


if __name__ == "__main__":
    main()
