#!/usr/bin/env python3
"""Rewrites what the manual says of a card, in docs/cuda.md and docs/performance.md, from docs/gpu-record.json."""

import argparse
import json
import re
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
RECORD = ROOT / "docs/gpu-record.json"
GENERATED = re.compile(r"(?<=<!-- From gpu-record.json, by scripts/gpu/manual.py -->\n).*?(?=<!-- End -->)", re.S)
STAGES = {
    "command": "the paper's sweep, beside the CPU",
    "paths": "each kernel of the step, bounds, grouped trajectories, a target, [other blocks](blocks.md)",
    "rates": "`haarflow bench`, which gives [the GPU timings](performance.md#on-a-gpu)",
    "reducer": "statistics on the card",
    "tests": "the tests of a card",
    "block-sanitizer": "the block's kernel, best-of and the reducer under compute-sanitizer",
    "sanitizer": "the other kernels under compute-sanitizer",
    "cards": "`--backend cuda:all`",
    "bench": "benchmarks of library calls, flows and `vi`",
    "peers": "the peers",
    "python": "device memory and streams; arrays and derivatives of PyTorch, CuPy and JAX",
    "linalg": "the public batched operations, beside their peers",
    "large": "benchmarks of the whole command, and above D = 128",
}
Json = dict[str, Any]


def load(path: Path) -> Json:
    record: Json = json.loads(path.read_text())
    if record["rehearsal"]:
        raise ValueError(f"{path} is of a rehearsal on the CPU, which says nothing about a card")
    return record


def rates(record: Json) -> Json:
    """What `haarflow bench --json` printed; empty unless that stage passed."""
    return record["stages"].get("rates", {}).get("details") or {}


def sweep_name(row: Json) -> str:
    name = f"{'U' if row['group'] == 'unitary' else 'O'}({row['dim']})"
    return ", ".join([name, *["with bounds"] * row["bounds"], *["independent rotations"] * row["independent"]])


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in (header, *rows)]
    return "".join([lines[0], "|---" * len(header) + "|\n", *lines[1:]])


def source(record: Json) -> str:
    commit = record["commit"][:7] + " with uncommitted changes" * record["commit"].endswith("-dirty")
    opening = f"[The record](gpu-record.json) is of one {record['card']}, with the kernels of commit {commit}."
    return f"{opening}\n{record.get('transcribed', '`scripts/gpu-check` wrote it.')}"


def checked(record: Json) -> str:
    rows = []
    for name, part in STAGES.items():
        stage = record["stages"].get(name)
        rows.append([f"`{name}`", part, f"{stage['result']}: {stage['last_line']}" if stage else "not run"])
    return f"{source(record)}\n\n{table(['stage', 'part', 'on a card'], rows)}"


def figures(record: Json) -> str:
    bench = rates(record)
    if not bench:
        return f"{source(record)} It holds no timings.\n"
    paths = ["path"] if "path" in bench["rows"][0] else []
    rows = []
    for row in bench["rows"]:
        rate = f"{float(format(row['steps_per_second'], '.3g')):,.0f}".replace(",", " ")
        share = f"{row['share_of_peak']:.{1 if row['share_of_peak'] < 0.1 else 0}%}"
        rows.append([sweep_name(row), *(row[key] for key in paths), rate, share])
    peak = bench.get("peak_source", "as `haarflow bench` measures it")
    return (
        f"{source(record)}\nThe host had {bench['threads']} threads. "
        f"The peak is {bench['peak_gflops'] / 1000:.1f} TFLOP/s, {peak}.\n\n"
        + table(["sweep", *paths, "steps a second", "executed flop, over the peak"], rows)
    )


def pages(docs: Path) -> dict[Path, str]:
    """The two pages as the record in that folder would have them."""
    record = load(docs / RECORD.name)
    texts = {}
    for page, text in ((docs / "cuda.md", checked(record)), (docs / "performance.md", figures(record))):
        around = GENERATED.split(page.read_text())
        if len(around) != 2:
            raise ValueError(f"{page} must have one pair of the comments that mark the record's place")
        texts[page] = f"\n{text}\n".join(around)
    return texts


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    try:
        for path, content in pages(RECORD.parent).items():
            path.write_text(content)
    except (OSError, ValueError) as error:
        sys.exit(f"manual.py: {error}")
