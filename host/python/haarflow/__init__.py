"""Batched linear algebra for whitening by coupling flows.

Each command of `haarflow` is a function here, with the command's options as keyword arguments: `sweep`, `haar`,
`bounds`, `scan`, `analyze`, `vi`, `merge`, `report`, `bench`, `devices`, and those of `haarflow.flow`.
`cholesky`, `logdet`, `schur_complement`, `whiten`, `eigenvalues`, `non_standardness`, `clamp_singular_values` and
`entropy_prox` work on batches of matrices.
`black_box_vi` fits a Gaussian or a Student-t to a density of your own.

Arguments that the functions share:
    backend: "auto", "cpu", "cuda" or "cuda:N". Only "auto" falls back to the CPU.
    threads: Host threads; 0 for the cores that this process may use. No result depends on it.
    progress: Is called with a `Progress` about ten times a second. What it raises ends the call.
    seed: Fixes every random number.
    out: Where the command's files are written. Without it there are none.
    force: Replace an earlier result at `out`.
    no_figures: Leave the figures and report.html out of the folder `out`.
"""

from . import _core, flow
from ._batched import (
    cholesky,
    clamp_singular_values,
    describe_status,
    eigenvalues,
    entropy_prox,
    haar,
    logdet,
    non_standardness,
    schur_complement,
    status,
    whiten,
)
from ._black_box import BlackBoxResult, black_box_vi
from ._call import Progress
from ._errors import Error, HaarflowWarning, InvalidArgument, RuntimeFailure
from ._inputs import InputOptions
from ._results import Analysis, BenchResult, BlockCounts, DeviceInfo, ScanResult, SweepResult, Table
from ._tools import bench, devices, merge, report
from ._vi import TheoremCheck, ViResult, vi
from ._whitening import analyze, bounds, scan, sweep

__version__ = _core.version()

__all__ = [
    "Analysis",
    "BenchResult",
    "BlackBoxResult",
    "BlockCounts",
    "DeviceInfo",
    "Error",
    "HaarflowWarning",
    "InputOptions",
    "InvalidArgument",
    "Progress",
    "RuntimeFailure",
    "ScanResult",
    "SweepResult",
    "Table",
    "TheoremCheck",
    "ViResult",
    "analyze",
    "bench",
    "black_box_vi",
    "bounds",
    "cholesky",
    "clamp_singular_values",
    "describe_status",
    "devices",
    "eigenvalues",
    "entropy_prox",
    "flow",
    "haar",
    "logdet",
    "merge",
    "non_standardness",
    "report",
    "scan",
    "schur_complement",
    "status",
    "sweep",
    "vi",
    "whiten",
]
