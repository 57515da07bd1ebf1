"""Run folders, and what this machine can do."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from . import _core
from ._call import Call, Callback
from ._inputs import PathLike
from ._results import BenchResult, DeviceInfo, table_of


def report(folder: PathLike, *, progress: Callback | None = None) -> list[Path]:
    """Draws the figures and report.html of a finished run again, and returns their paths. It needs gnuplot."""
    with Call({"progress": progress}) as call:
        return [Path(folder, name) for name in _core.report(call, {"folder": folder})]


def merge(
    shards: Iterable[PathLike],
    *,
    out: PathLike | None = None,
    force: bool = False,
    no_figures: bool = False,
    progress: Callback | None = None,
) -> Path:
    """Joins the folders of all the shards of a sweep, a grid or a study. Returns the new one; by default under runs/.

    The shards' own call, with that folder as `out` and without `shard`, reads the result; a sweep needs `resume=True`.
    """
    given = dict(locals())
    folders: list[PathLike] = [shards] if isinstance(shards, str | os.PathLike) else list(shards)
    with Call(given) as call:
        return _core.merge(call, folders, given)


def bench(
    *,
    dim: Iterable[int] | int = (),
    seconds: float = 1,
    seed: int | None = 0,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> BenchResult:
    """Times sweeps on a device, beside its measured peak in double precision.

    Args:
        dim: Time the plain sweep at these dimensions; by default eight sweeps from D = 16 to 128.
        seconds: About how long each sweep is timed.
    """
    given = dict(locals())
    with Call(given) as call:
        fields = _core.bench(call, given)
        return BenchResult(call.backend, fields["peak_gflops"], table_of(fields["rows"]))


def devices() -> list[DeviceInfo]:
    """The CPU, then each CUDA card; or one unusable "cuda" entry that says why there is none."""
    return list(map(DeviceInfo, *_core.devices().values()))
