"""The cycles that a step takes of one multiprocessor of an H200, modelled. docs/kernel-costs.md explains it."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from math import ceil

from sass import Instruction, Kernel

# The card. These are nominal figures and assumptions; none was measured here.
CYCLES_A_SECOND = 132 * 1.98e9  # Of all multiprocessors.
DRAM_BYTES_A_SECOND = 4.8e12
SCHEDULERS = 4
FP64_CYCLES = 0.5
WIDE_DMMA_CYCLES, NARROW_DMMA_CYCLES = 8, 4  # m16n8k8, and m8n8k4 at half the rate.
LATENCY = {"DMMA": 32, "FP64": 8, "MUFU": 20, "shuffle": 25, "shared": 30, "local": 35, "global": 200}
OTHER_LATENCY = 4
LAYERS_A_LAUNCH = 4  # With bounds or independent rotations: kLayersPerLaunch.


@dataclass
class Cost:
    """Of one step. `chain` is its time with the multiprocessor to itself, which holds `resident` steps at once."""

    shared_bytes: int
    resident: int
    instructions: float = 0
    fp64: float = 0
    dmma_cycles: float = 0
    wavefronts: float = 0
    chain: float = 0

    def cycles(self) -> dict[str, float]:
        return {
            "issue": self.instructions / SCHEDULERS,
            "FP64": self.fp64 * FP64_CYCLES,
            "DMMA": self.dmma_cycles,
            "wavefronts": self.wavefronts,
            "latency": self.chain / self.resident,
        }

    def ceiling(self) -> float:
        """Steps a second if all but the tightest limit were hidden. FP64 and DMMA are taken to share a pipe."""
        cycles = self.cycles()
        return CYCLES_A_SECOND / max(*cycles.values(), cycles["FP64"] + cycles["DMMA"])


def resident_blocks(kernel: Kernel, warps: int, shared_bytes: int) -> int:
    warps_by_registers = SCHEDULERS * (512 // (ceil(kernel.registers / 8) * 8))
    return min(min(warps_by_registers, 64) // warps, (228 << 10) // (shared_bytes + kernel.shared), 32)


def state_bytes(tiles: int) -> int:
    return 2 * tiles * (tiles + 1) * 512


def usual_step(kernel: Kernel) -> list[Instruction]:
    """The loop over the layers, without the branches that lead to a call: those are rare, or serve other sweeps."""
    products = [at for at, each in enumerate(kernel.code) if each.kind == "DMMA"]
    loops = [range(to, at + 1) for at, to in kernel.branches if to <= products[0] and at >= products[-1]]
    loop = min(loops, key=len)
    places = set(loop)
    skips = [range(at + 1, to) for at, to in kernel.branches if not any(at < each < to for each in products)]
    for call in [at for at in loop if kernel.code[at].opcode.startswith("CALL")]:
        shortest = min((skip for skip in skips if call in skip), key=len, default=range(0))
        places -= set(shortest)
    return [kernel.code[at] for at in sorted(places)]


def lone_warp_cycles(code: list[Instruction]) -> int:
    """One instruction a cycle, in order, each waiting for the registers that it names."""
    ready: defaultdict[int, int] = defaultdict(int)
    clock = 0
    for each in code:
        registers = [int(number) for number in re.findall(r"\bR(\d+)", each.operands)]
        is_double = each.kind in ("FP64", "DMMA")
        clock = max([clock + 1, *(ready[first + n] for first in registers for n in range(1 + is_double))])
        if re.match(r"(PT, )?R\d", each.operands):  # It writes the first.
            words = 8 if "16x8" in each.opcode else 4 if each.kind == "DMMA" else 2 if is_double else each.width // 4
            for n in range(words):
                ready[registers[0] + n] = clock + LATENCY.get(each.kind, OTHER_LATENCY)
    return clock


def warp_step(kernel: Kernel, tiles: int) -> Cost:
    """The step is unrolled, so all counts come from the compiled code."""
    code = usual_step(kernel)
    counts = Counter(each.kind for each in code)
    wide = sum("DMMA.16x8" in each.opcode for each in code)
    warps = 4
    shared_bytes = warps * state_bytes(tiles)
    return Cost(
        shared_bytes,
        resident=warps * resident_blocks(kernel, warps, shared_bytes),
        instructions=len(code),
        fp64=counts["FP64"],
        dmma_cycles=wide * WIDE_DMMA_CYCLES + (counts["DMMA"] - wide) * NARROW_DMMA_CYCLES,
        wavefronts=sum(each.width // 4 for each in code if each.kind in ("shuffle", "shared", "global", "local")),
        chain=lone_warp_cycles(code),
    )


def block_step(kernel: Kernel, tiles: int, is_complex: bool) -> Cost:
    """Its loops have their lengths at run time. So the passes follow the source, and the instructions of a pass were
    read from nvcc 13.0's listing: they do not follow a change of the kernel by themselves."""
    t, parts = tiles, 1 + is_complex
    shared_bytes = parts * (state_bytes(t) + (2 * t * t + 1) * 512) + 7 * t * 64
    warps, rows = t + 1 if 2 * shared_bytes <= 227 << 10 else min(2 * t, 16), 2 // parts
    strips, stack, column_turns = ceil(t / rows), t * (t + 1), ceil(2 * t / warps)
    grams = sum(min(rows * (strip + 1), t) for strip in range(strips))
    strip_turns, gram_turns = ceil(2 * strips / warps), ceil(grams / warps)
    updates = sum((t - j) * j + j * (j + 1) // 2 for j in range(t))
    product = LATENCY["shared"] + parts * LATENCY["DMMA"]
    # Of a half step: passes of all warps, and of the busiest. Of a pass: instructions if real and if complex, FP64
    # instructions for each part, products, tiles moved, and cycles of waiting.
    stages = [
        (2 * t, column_turns, (63, 63), 0, 0, 0, 0),  # load_rows: its columns,
        (2 * t * t, t * column_turns, (44, 60), 2, 0, 2, LATENCY["global"] // min(t, 4)),  # and their tiles
        (strips * stack, strip_turns * stack // 2, (18, 35), 0, 1, rows + 1, product),  # multiply
        (grams * 2 * t, gram_turns * 2 * t, (19, 33), 0, 1, rows + 1, product),  # gram
        (2 * strips * t + grams, strip_turns * t + gram_turns, (50, 70), 0, 0, rows, 0),  # storing their strips
        (updates, t * (t - 1) // 2, (26, 52), 0, 1, 2, product),  # factor: the sums,
        (t, t, (173, 272), 50, 0, 14, 7 * 90),  # a diagonal tile, with its shuffles as tiles,
        (stack, t, (104, 166), 2, 1, 3, 2 * product),  # and the panel
        (stack, ceil(t / warps) * (t + 1), (64, 75), 7, 0, 3, 2 * LATENCY["shared"]),  # measure and normalize: tiles,
        (t, ceil(t / warps), (135, 143), 20, 0, 3, 400),  # and rows
    ]
    cost = Cost(shared_bytes, resident_blocks(kernel, warps, shared_bytes))
    for passes, busiest, instructions, fp64, products, moved, waiting in stages:
        cost.instructions += 2 * passes * instructions[is_complex]
        cost.fp64 += 2 * passes * fp64 * parts
        cost.dmma_cycles += 2 * passes * products * parts * WIDE_DMMA_CYCLES
        cost.wavefronts += 2 * passes * moved * parts * 4
        cost.chain += 2 * busiest * (2 * instructions[is_complex] + waiting)
    return cost


def steps(kernels: dict[str, Kernel]) -> dict[str, Cost]:
    return {
        **{f"O({16 * tiles})": warp_step(kernels[f"warp_step_kernel<{tiles}>"], tiles) for tiles in (1, 2, 3, 4)},
        "U(48)": block_step(kernels["block_step_kernel<Complex>"], 3, is_complex=True),
        "O(128)": block_step(kernels["block_step_kernel<double>"], 8, is_complex=False),
    }


def dram_bytes(dim: int, is_complex: bool) -> dict[str, int]:
    """Of a step, if shared rotations stay in the L2 cache and nothing else does. All is written once and read once."""
    parts, half = 1 + is_complex, dim // 2
    s = 8
    state = parts * state_bytes(ceil(half / 8)) // LAYERS_A_LAUNCH
    triangles, tridiagonals, spectrum, bounds = parts * half * (half + 1) * 8, 2 * dim * 8, dim * 8, 4 * 8
    return {
        "shared": 2 * s,
        "with bounds": 2 * (s + state + triangles + tridiagonals + spectrum + bounds),
        "independent": 2 * (s + state + parts * dim * dim * 8),
    }
