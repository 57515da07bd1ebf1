import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import haarflow

PROGRAM = Path(haarflow.__file__).parent / "haarflow"
TEXT_COLUMNS = ("label", "shape", "coupling", "method", "verdict", "name", "reference", "quantity", "group")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(haarflow.__file__).parent.parent.absolute()), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


def command(words):
    """Runs the command, and returns its standard output."""
    return subprocess.run([PROGRAM, *words.split(), "--quiet"], check=True, stdout=subprocess.PIPE, text=True).stdout


def python(code, *words):
    """Runs `code` in a new process, which must succeed silently."""
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def read_csv(path):
    """Python's float() is exact, as the parser of older pandas is not."""
    cells = pd.read_csv(path, dtype=object).fillna({"reference": ""})
    return cells.astype({name: str if name in TEXT_COLUMNS else float for name in cells})


def assert_is_file(table, path, rtol=0):
    """The same columns in the same order, with the same bits."""
    pd.testing.assert_frame_equal(
        pd.DataFrame(table), read_csv(path), check_dtype=False, check_exact=rtol == 0, rtol=rtol, atol=0
    )


def assert_same_bits(a, b):
    assert (a.dtype, a.shape) == (b.dtype, b.shape)
    assert a.tobytes() == b.tobytes()


def covariances(count=5, dim=7, dtype=np.float64):
    random = np.random.default_rng(dim)
    x = random.normal(size=(count, dim, 3 * dim))
    if np.dtype(dtype).kind == "c":
        x = x + 1j * random.normal(size=x.shape)
    return (x @ x.conj().swapaxes(1, 2) / (3 * dim)).astype(dtype)


def samples(rows=200, dim=4):
    random = np.random.default_rng(rows)
    return random.normal(size=(rows, dim)) @ random.normal(size=(dim, dim)) + 3
