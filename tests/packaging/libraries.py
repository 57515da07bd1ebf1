"""Fails if the installed wheel uses a library that is not its own, NumPy's, Python's or one of every manylinux."""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np

import haarflow

BASELINE = re.compile(r"(ld-linux[\w-]*|lib(c|m|mvec|dl|rt|pthread|util|z|gcc_s|stdc\+\+))\.so")
package = Path(haarflow.__file__).resolve().parent
site = package.parent


def needed_by(file):
    listing = subprocess.run(["ldd", file], capture_output=True, text=True, check=True).stdout
    assert "not found" not in listing, listing
    return {Path(path).resolve() for path in re.findall(r"=> (/.*) \(0x", listing)}


def expect_none_outside(user, libraries):
    outside = [str(path) for path in libraries if site not in path.parents and not BASELINE.match(path.name)]
    assert not outside, f"{user} uses {outside}"


# Python may load a library, such as libcrypto, that the wheel must still bring along. So the loader is asked too.
for file in (package / "haarflow", haarflow._core.__file__):
    expect_none_outside(file, needed_by(file))
assert not list(site.glob("haarflow.libs/*mpi*")), "the wheel holds an MPI"

haarflow.eigenvalues(np.eye(200)[None], backend="cpu")
mapped = {Path(path) for path in re.findall(r" (/.*\.so[.\d]*)$", Path("/proc/self/maps").read_text(), re.MULTILINE)}
assert any(path.match("haarflow.libs/libopenblas*") for path in mapped), "the wheel's OpenBLAS is not loaded"
standard = Path(sysconfig.get_path("stdlib")).resolve()
python = {path for path in mapped if standard / "lib-dynload" in path.parents} | {Path(sys.executable)}
expect_none_outside("the process", mapped - python.union(*map(needed_by, python)))
