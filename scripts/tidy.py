"""Usage: CUDA_HOME=FOLDER tidy.py CLANG-TIDY FILE...

The part of scripts/lint that runs clang-tidy, from the root. It checks each unit of the build that holds one of the
files. A unit's sources are joined into one text, so that its headers are parsed once, and the checks that look only at
a main file still see them all.
"""

import bisect
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path.cwd()
FOLDER = ROOT / "build/tidy"


def sources_of(unit: Path) -> list[Path]:
    if unit.parent != ROOT / "build/units":
        return [unit]
    return [ROOT / name for name in re.findall(r'#include "(.*)"', unit.read_text())]


def flags_of(entry: dict[str, str]) -> list[str]:
    words = shlex.split(entry["command"])[1:]
    if entry["file"].endswith(".cpp"):  # Clang does not know every option of g++.
        return [
            word for word in words[: words.index("-o")] if word not in ("-fcx-limited-range", "-Wno-subobject-linkage")
        ]
    toolkit = os.environ["CUDA_HOME"]
    return [
        *f"-x cuda --cuda-path={toolkit} --cuda-host-only --cuda-gpu-arch=sm_80 -nocudalib -std=c++20".split(),
        *("-Wall", "-Wextra", "-Wno-unknown-cuda-version"),
        *("-isystem", f"{toolkit}/include/cccl", "-isystem", "cmake/tidy-stubs"),
        *(word for word in words if word.startswith(("-D", "-I"))),
    ]


def check(program: str, unit: Path, flags: list[str]) -> bool:
    sources = sources_of(unit)
    texts = [source.read_text() for source in sources]
    starts = [sum(text.count("\n") for text in texts[:place]) for place in range(len(texts))]
    if sources != [unit]:
        unit = FOLDER / unit.name
        unit.write_text("".join(texts))
    # Our own checks need version 22, and are about g++.
    has_queries = program.endswith("-22") and unit.suffix == ".cpp"
    queries = ["--experimental-custom-checks", "--config-file=cmake/tidy-queries.yaml"] if has_queries else []
    run = subprocess.run(
        [program, "--quiet", *queries, unit, "--", *flags], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )

    def own_place(match: re.Match[str]) -> str:
        place = bisect.bisect_left(starts, int(match[1])) - 1
        return f"{sources[place]}:{int(match[1]) - starts[place]}"

    report = re.sub(r"(?m)^\d+ warnings? generated.*\n", "", run.stdout)  # In others' headers.
    print(re.sub(re.escape(str(unit)) + r":(\d+)", own_place, report), end="", flush=True)
    return run.returncode == 0


def main(program: str, *files: str) -> int:
    FOLDER.mkdir(exist_ok=True)
    left = {ROOT / name for name in files}
    jobs: dict[Path, list[str]] = {}
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        unit = Path(entry["file"])
        if left & set(sources_of(unit)):
            jobs[unit] = flags_of(entry)
            left -= set(sources_of(unit))
    jobs |= {file: ["-std=c++20", "-Wall", "-Wextra", "-I.", "-Iinclude"] for file in left}  # No build here has them.
    longest_first = sorted(jobs, key=lambda unit: -sum(source.stat().st_size for source in sources_of(unit)))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda unit: check(program, unit, jobs[unit]), longest_first))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
