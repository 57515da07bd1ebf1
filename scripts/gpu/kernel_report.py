"""Prints the registers, spills and instructions of the hot kernels on sm_90, and a cycle model of a sweep's step.
It needs no card. docs/kernel-costs.md explains the tables."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cycle_model
import manual
import sass
import tomllib

MEASURES = ("registers", "stack", "local_stores")


def show(title: str, rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(f"\n{title}")
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")


def show_kernels(kernels: dict[str, sass.Kernel], budgets: dict[str, dict[str, int]]) -> None:
    rows = [["kernel", *MEASURES, "static shared", "instructions", *sass.CLASSES]]
    for name, budget in budgets.items():
        if kernel := kernels.get(name):
            counts = kernel.counts()
            figures = [kernel.shared, counts.total(), *(counts[kind] for kind in sass.CLASSES)]
            rows.append([name, *(f"{getattr(kernel, key)}/{budget[key]}" for key in MEASURES), *map(str, figures)])
    show("Used/budget, with memory in bytes. Each instruction counts once, however often it runs.", rows)


def show_model(kernels: dict[str, sass.Kernel]) -> None:
    costs = cycle_model.steps(kernels)
    record = manual.load(manual.RECORD)
    measured = {manual.sweep_name(row): row["steps_per_second"] for row in manual.rates(record).get("rows", [])}
    rows = [["sweep", "dynamic shared", "resident", "instructions", *costs["O(48)"].cycles()]]
    for name, cost in costs.items():
        figures = [cost.shared_bytes, cost.resident, cost.instructions, *cost.cycles().values()]
        rows.append([name, *(f"{each:.0f}" for each in figures)])
    show("A step: its block's bytes, steps on a multiprocessor, and the modelled cycles that each limit asks.", rows)

    share = measured.get("O(48)", float("nan")) / costs["O(48)"].ceiling()
    rows = [["sweep", "modelled ceiling", f"modelled, at O(48)'s {share:.0%} of it", "measured"]]
    for name, cost in costs.items():
        rates = [cost.ceiling(), share * cost.ceiling(), measured.get(name)]
        rows.append([name, *(f"{each:.2e}" if each else "none" for each in rates)])
    show(f"Steps a second. Those measured are of {record['card']}, with the kernels of {record['commit'][:7]}.", rows)

    traffic = {name: cycle_model.dram_bytes(int(name[2:-1]), name[0] == "U") for name in costs}
    rows = [["sweep", *traffic["O(48)"]]]
    for name, sizes in traffic.items():
        rows.append([name, *(f"{size} ({cycle_model.DRAM_BYTES_A_SECOND / size:.1e})" for size in sizes.values())])
    show("Modelled DRAM bytes a step (and the modelled steps a second that they allow).", rows)


def faults(kernels: dict[str, sass.Kernel], budgets: dict[str, dict[str, int]]) -> list[str]:
    return [f"{name} has a budget, but is not in the code for sm_90" for name in budgets if name not in kernels] + [
        f"{name} passes its budget: {key} is {getattr(kernels[name], key)}, above {budget[key]}"
        for name, budget in budgets.items()
        for key in MEASURES
        if name in kernels and getattr(kernels[name], key) > budget[key]
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/kernel-report", description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a kernel passes its budget, or is missing")
    parser.add_argument("--budgets", type=Path, default=Path(__file__).with_name("budgets.toml"), metavar="FILE")
    parser.add_argument("objects", nargs="*", type=Path, help="read these instead of build/'s, and leave out the model")
    args = parser.parse_args()
    stated = tomllib.loads(args.budgets.read_text())
    budgets = {name: dict.fromkeys(MEASURES, 0) | budget for name, budget in stated["kernels"].items()}
    objects = args.objects or sorted((manual.ROOT / "build/kernels/cuda").glob("**/haarflow_cuda.dir/**/units/*.cu.o"))

    kernels: dict[str, sass.Kernel] = {}
    releases: set[str] = set()
    with ThreadPoolExecutor(2) as pool:
        for found, release in pool.map(sass.read, objects):
            kernels |= found
            releases |= release
    if not kernels:
        sys.exit("kernel-report: there is no code for sm_90; build with 90 in CMAKE_CUDA_ARCHITECTURES")

    compiler = " and ".join(sorted(releases)) or "of an unknown release"
    print(f"sm_90, compiled by nvcc {compiler}")
    if releases != {stated["nvcc"]}:
        print(f"The budgets were set with nvcc {stated['nvcc']}, so an excess may come from the compiler alone.")
    show_kernels(kernels, budgets)
    if not args.objects and budgets.keys() <= kernels.keys():
        show_model(kernels)
    found_faults = faults(kernels, budgets)
    for fault in found_faults:
        print(f"kernel-report: {fault}", file=sys.stderr)
    return int(args.check and bool(found_faults))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, tomllib.TOMLDecodeError) as error:
        sys.exit(f"kernel-report: {error}")
