"""Fast linear algebra on batches of small matrices, and whitening by coupling flows.

Each command of `haarflow` is a function here, with the command's options as keyword arguments: `sweep`, `haar`,
`bounds`, `scan`, `analyze`, `vi`, `merge`, `report`, `bench`, `devices`, and those of `haarflow.flow`.
These work on batches of matrices, with the signatures of NumPy or SciPy where those have them:
    `solve`, `inv`, `det`, `slogdet`, `solve_triangular`, `cho_solve`;
    `qr`, `svd`, `svdvals`, `pinv`, `lstsq`, `polar`;
    `eigh`, `eigenvalues` or `eigvalsh`, `sqrtm`, `invsqrtm`, `logm`, `expm`, `powm`;
    `cholesky`, `logdet`, `schur_complement`, `whiten`, `non_standardness`, `clamp_singular_values`, `entropy_prox`.
`sweep_grid` runs a sweep for each combination of some options.
`black_box_vi` fits a Gaussian or a Student-t to a density of your own.
`expect` averages a function of your own over random rotations.
`trace_whitening` measures the non-Standardness after each layer of a model of your own.

Arguments that the functions share:
    backend: "auto", "cpu", "cuda", "cuda:N", or for sweeps on every card "cuda:all". Only "auto" falls back to the CPU.
    threads: Host threads; 0 for the cores that this process may use. No result depends on it.
    progress: Is called with a `Progress` about ten times a second. What it raises ends the call.
    seed: Fixes every random number. None takes a fresh one from the system.
    out: Where the command's files are written. Without it there are none.
    force: Replace an earlier result at `out`.
    no_figures: Leave the figures and report.html out of the folder `out`.
"""

# NumPy comes first. In a conda environment it loads conda's C++ runtime, which other packages there need, and a process
# keeps the first that it loads.
import numpy as _numpy  # noqa: F401

from . import _core, flow
from ._batched import (
    clamp_singular_values,
    describe_status,
    entropy_prox,
    logdet,
    non_standardness,
    schur_complement,
    status,
    whiten,
)
from ._black_box import BlackBoxResult, black_box_vi
from ._call import Progress
from ._errors import Error, HaarflowWarning, InvalidArgument, LinAlgError, RuntimeFailure
from ._haar import Expectation, expect, haar
from ._inputs import InputOptions
from ._linalg import (
    EighResult,
    QRResult,
    SlogdetResult,
    SVDResult,
    cho_solve,
    cholesky,
    det,
    eigenvalues,
    eigh,
    eigvalsh,
    expm,
    inv,
    invsqrtm,
    logm,
    lstsq,
    pinv,
    polar,
    powm,
    qr,
    slogdet,
    solve,
    solve_triangular,
    sqrtm,
    svd,
    svdvals,
)
from ._results import Analysis, BenchResult, BlockCounts, DeviceInfo, GridResult, ScanResult, SweepResult, Table
from ._tools import bench, devices, merge, report
from ._trace import trace_whitening
from ._vi import TheoremCheck, ViResult, vi
from ._whitening import analyze, bounds, scan, sweep, sweep_grid

__version__ = _core.version()

__all__ = [
    "Analysis",
    "BenchResult",
    "BlackBoxResult",
    "BlockCounts",
    "DeviceInfo",
    "EighResult",
    "Error",
    "Expectation",
    "GridResult",
    "HaarflowWarning",
    "InputOptions",
    "InvalidArgument",
    "LinAlgError",
    "Progress",
    "QRResult",
    "RuntimeFailure",
    "SVDResult",
    "ScanResult",
    "SlogdetResult",
    "SweepResult",
    "Table",
    "TheoremCheck",
    "ViResult",
    "analyze",
    "bench",
    "black_box_vi",
    "bounds",
    "cho_solve",
    "cholesky",
    "clamp_singular_values",
    "describe_status",
    "det",
    "devices",
    "eigenvalues",
    "eigh",
    "eigvalsh",
    "entropy_prox",
    "expect",
    "expm",
    "flow",
    "haar",
    "inv",
    "invsqrtm",
    "logdet",
    "logm",
    "lstsq",
    "merge",
    "non_standardness",
    "pinv",
    "polar",
    "powm",
    "qr",
    "report",
    "scan",
    "schur_complement",
    "slogdet",
    "solve",
    "solve_triangular",
    "sqrtm",
    "status",
    "svd",
    "svdvals",
    "sweep",
    "sweep_grid",
    "trace_whitening",
    "vi",
    "whiten",
]
