"""Runs haarflow's programs and times a peer's work, on the same threads or card."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import torch

RUNS = 3
LONG_RUN = 12  # Seconds from which one run is enough.

# From a chunk's size to the work on one, and the items that it counts for.
Job = Callable[[int], tuple[Callable[[], object], int]]


@dataclass
class Bench:
    build: Path
    backend: str
    threads: int
    seconds: float
    scratch: Path

    @property
    def device(self) -> torch.device:
        return torch.device(self.backend)

    def command(self, *words: object) -> dict[str, Any]:
        common = ["--backend", self.backend, "--threads", self.threads, "--json", "--quiet", "--force"]
        line = [str(word) for word in (self.build / "haarflow", *words, *common)]
        record: dict[str, Any] = json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout)
        return record

    def best_counter(self, pattern: str, counter: str, *options: str) -> tuple[float, str]:
        """The highest median among the matching benchmarks of haarflow_bench, and that benchmark's name."""
        line = [str(self.build / "bench/haarflow_bench"), "--benchmark_format=json", f"--benchmark_filter={pattern}"]
        line += [f"--backend={self.backend}", f"--threads={self.threads}", *options]
        rows = json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout)["benchmarks"]
        return max((row[counter], row["run_name"]) for row in rows if row.get("aggregate_name") == "median")

    def time(self, work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return time.perf_counter() - start

    def rate(self, job: Job, chunk: int, workers: int, seconds: float) -> float:
        """Items a second. Each worker is a Python thread with a chunk of its own and its share of the threads."""
        work, items = job(chunk)

        def repeat(calls: int) -> None:
            torch.set_num_threads(self.threads // workers)
            with torch.inference_mode():
                for _ in range(calls):
                    work()

        with ThreadPoolExecutor(workers) as pool:

            def time_of(calls: int) -> float:
                return self.time(lambda: list(pool.map(repeat, [calls] * workers)))

            calls = max(1, int(seconds / time_of(1)))
            return workers * calls * items / time_of(calls)

    def best_rate(self, job: Job, most: int, may_share: bool = True, base: int = 4) -> tuple[float, str]:
        """The median rate with the best number of workers and the best chunk up to `most`, and what those are."""
        chunks = [base**power for power in range(24) if most // 256 <= base**power <= most]
        on_cpu = {1, self.threads} if may_share else {self.threads}
        layouts = product(chunks, on_cpu if self.device.type == "cpu" else {1})
        chunk, workers = max(layouts, key=lambda layout: self.rate(job, layout[0], layout[1], self.seconds / 30))
        rates = [self.rate(job, chunk, workers, self.seconds / 6) for _ in range(RUNS)]
        return statistics.median(rates), f"{workers} x {chunk} at a time"

    def largest_chunk(self, dim: int) -> int:
        """PyTorch holds several arrays of this many matrices. On a CPU the best chunk stays near the caches."""
        return max(1, ((2 << 30) if self.device.type == "cuda" else (32 << 20)) // (8 * dim * dim))
