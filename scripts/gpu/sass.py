"""The sm_90 kernels of an object file, as cuobjdump and nvdisasm show them."""

import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

CLASSES = {
    "DMMA": "DMMA",
    "FP64": "DFMA|DMUL|DADD|DSETP",
    "FP32": "FFMA|FMUL|FADD",
    "MUFU": "MUFU",
    "shuffle": "SHFL",
    "shared": "LDS|STS|LDSM|ATOMS",
    "global": "LDG|STG|LD|ST|LDGSTS|ATOMG|ATOM|REDG|RED",
    "local": "LDL|STL",
    "barrier": "BAR",
}
CLASS_OF = {opcode: name for name, opcodes in CLASSES.items() for opcode in opcodes.split("|")}


@dataclass(frozen=True)
class Instruction:
    opcode: str
    operands: str

    @property
    def kind(self) -> str:
        return CLASS_OF.get(self.opcode.split(".")[0], "other")

    @property
    def width(self) -> int:
        """The bytes that a load or a store moves for each lane."""
        return 16 if ".128" in self.opcode else 8 if ".64" in self.opcode else 4


@dataclass(frozen=True)
class Kernel:
    registers: int
    stack: int
    shared: int
    code: list[Instruction]  # With the functions that it calls.
    branches: list[tuple[int, int]]  # From and to, as places in the code.

    @property
    def local_stores(self) -> int:
        """In bytes, each instruction counted once: spills, and arrays that are indexed at run time."""
        return sum(each.width for each in self.code if each.opcode.startswith("STL"))

    def counts(self) -> Counter[str]:
        return Counter(each.kind for each in self.code if each.opcode != "NOP")


def output(*command: str | Path, folder: str | None = None) -> str:
    """Warnings are dropped: nvdisasm has one for each indirect branch."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise OSError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def short_name(symbol: str) -> str:
    """Such as warp_step_kernel<3>: no namespaces, no parameters and no spaces."""
    name = re.sub(r"^void |(\w+|\(anonymous namespace\))::", "", output("c++filt", symbol))
    return name.split("(")[0].replace(" ", "").strip()


def parse(listing: str) -> tuple[list[Instruction], list[tuple[int, int]]]:
    code: list[Instruction] = []
    labels, jumps = {}, []
    for label, opcode, operands in re.findall(r"^(\S+):$|^\s+/\*\w+\*/\s+(?:@\S+ )?([\w.]+)(.*)", listing, re.M):
        if label:
            labels[label] = len(code)
            continue
        if opcode.startswith("BRA") and (target := re.search(r"`\((\S+)\)", operands)):
            jumps.append((len(code), target[1]))
        code.append(Instruction(opcode, operands.strip()))
    return code, [(at, labels[label]) for at, label in jumps]


def read(path: Path) -> tuple[dict[str, Kernel], set[str]]:
    """The kernels by name, and the release of nvcc that compiled them."""
    kernels, releases = {}, set()
    with tempfile.TemporaryDirectory() as folder:
        output("cuobjdump", "-xelf", "all", path.absolute(), folder=folder)
        for cubin in Path(folder).glob("*.sm_90.cubin"):
            releases |= {each.decode() for each in re.findall(rb"tools, release (\d+\.\d+)", cubin.read_bytes())}
            sections = re.split(r"^\.text\.(\S+):$", output("nvdisasm", "-c", "-ndf", cubin), flags=re.M)
            listings = dict(zip(sections[1::2], sections[2::2], strict=True))
            usage = r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)"
            for symbol, registers, stack, shared in re.findall(usage, output("cuobjdump", "-res-usage", cubin)):
                kernels[short_name(symbol)] = Kernel(int(registers), int(stack), int(shared), *parse(listings[symbol]))
    return kernels, releases
