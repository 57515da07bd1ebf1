"""A flow's training step in haarflow and in PyTorch: first the same losses, then the two timed in turns."""

import ctypes
import statistics
from itertools import product
from typing import Any

import numpy as np
import torch
from harness import RUNS, Bench
from torch_flow import BATCH, Flow, Form, Problem, Trainer

FLOW_CASES = ["flow1", "flow4", "flow12", "flow20", "table48", "table48-rq-spline"]


def tune_process(bench: Bench) -> None:
    """TF32 stays at PyTorch's defaults: a card's convolutions may use it, and its matrix products may not."""
    torch.set_flush_denormal(True)
    torch.set_num_threads(bench.threads)
    torch.backends.cudnn.benchmark = True
    if bench.device.type == "cuda":
        torch.cuda.set_device(bench.device.index or 0)
    # Else glibc hands a step's activations back to the system, and the next step faults them in again.
    trim_threshold, mmap_threshold = -1, -3
    ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
    ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


def check(bench: Bench, trainer: Trainer) -> float:
    """The first loss tries the forward map, and the later ones the gradients and Adam. Returns the worst difference."""
    ours, theirs = trainer.problem.losses, trainer.restart()
    tf32 = bench.device.type == "cuda" and trainer.problem.blocks[0][1] > 1
    np.testing.assert_allclose(theirs[0], ours[0], rtol=1e-3 if tf32 else 1e-5, err_msg=str(trainer.flow.form))
    np.testing.assert_allclose(theirs, ours, rtol=1e-2 if tf32 else 1e-3, err_msg=str(trainer.flow.form))
    return float(np.abs(np.divide(theirs, ours) - 1).max())


def rate_of(bench: Bench, trainer: Trainer, seconds: float) -> float:
    """Samples a second: the median of some runs of about that length, each right after the first steps."""
    trainer.restart()
    steps = max(2, int(seconds / bench.time(trainer.step)))
    times = [bench.time(lambda: [trainer.step() for _ in range(steps)]) for _ in range(RUNS)]
    if not trainer.step().isfinite():
        raise RuntimeError("PyTorch's loss is no longer finite")
    return steps * BATCH / statistics.median(times)


def make_trainer(problem: Problem, form: Form, mode: str) -> Trainer:
    if not problem.bins:
        return Trainer(problem, Flow(problem, form), mode)
    from zuko_flow import SplineFlow  # Only this case needs zuko.

    return Trainer(problem, SplineFlow(problem, form), mode)


def best_trainer(bench: Bench, problem: Problem, mode: str) -> Trainer:
    if problem.blocks[0][1] > 1:
        forms = [Form(*choices) for choices in product((False, True), repeat=2)]
    elif problem.bins:
        forms = [Form(), Form(channels_last=True)]
    else:
        return make_trainer(problem, Form(), mode)
    trainers = (make_trainer(problem, form, mode) for form in forms)
    return max(trainers, key=lambda trainer: rate_of(bench, trainer, bench.seconds / 15))


def compare_flow(bench: Bench, case: str, with_compiler: bool) -> dict[str, Any]:
    seconds = bench.seconds / 6

    def time_haarflow(*options: str) -> float:
        return bench.best_counter(f"^flow_step/{case}/", "items_per_second", *options)[0]

    tune_process(bench)
    time_haarflow(f"--export={bench.scratch}", "--seconds=0.001", "--runs=2")
    problem = Problem(bench.scratch, bench.device)
    modes = ["eager", "graph"] if bench.device.type == "cuda" else ["eager"]
    trainers = {mode: best_trainer(bench, problem, mode) for mode in modes}
    if with_compiler:
        trainers["compiled"] = make_trainer(problem, Form(trainers["eager"].flow.form.channels_last), "compiled")
    differences = {mode: check(bench, trainer) for mode, trainer in trainers.items()}
    print(f"{case:7} the first {len(problem.losses)} losses agree to {max(differences.values()):.0e}", flush=True)

    ours: list[float] = []
    theirs: dict[str, list[float]] = {mode: [] for mode in trainers}
    for _ in range(RUNS):
        ours.append(time_haarflow(f"--seconds={seconds}"))
        for mode, trainer in trainers.items():
            theirs[mode].append(rate_of(bench, trainer, seconds))
    peers = {
        f"{'zuko' if problem.bins else 'torch'} {mode}": {
            "rate": statistics.median(theirs[mode]),
            "rounds": theirs[mode],
            "best": str(trainer.flow.form),
            "loss_difference": differences[mode],
        }
        for mode, trainer in trainers.items()
    }
    row = {"case": case, "haarflow": statistics.median(ours), "rounds": ours, "peers": peers}
    if bench.device.type == "cuda":
        row["tf32"] = {
            "convolutions": torch.backends.cudnn.allow_tf32,
            "products": torch.backends.cuda.matmul.allow_tf32,
        }
        print(f"{case:7} PyTorch's use of TF32 is left at its defaults: {row['tf32']}")
    return row
