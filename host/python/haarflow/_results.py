"""What the functions return: plain data, which can be pickled. What is undefined is NaN."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats


class Table(dict[str, NDArray[Any]]):
    """Columns by name, as in the command's CSV file. `pandas.DataFrame(table)` takes it as it is."""

    __module__ = "haarflow"

    def __repr__(self) -> str:
        return f"<Table of {self._rows()} rows: {', '.join(self)}>"

    def _rows(self) -> int:
        return len(next(iter(self.values()), ()))


def table_of(columns: Mapping[str, Any], counter: str | None = None) -> Table:
    """`counter` names a first column that counts the rows from 0."""
    table = Table()
    if counter:
        table[counter] = np.arange(len(next(iter(columns.values()))))
    for name, values in columns.items():
        table[name] = np.asarray(values, object if len(values) and isinstance(values[0], str) else None)
    return table


def _brief(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"<array {value.shape}>"
    if isinstance(value, Table):
        return f"<Table of {value._rows()} rows>"
    if isinstance(value, list) and value and isinstance(value[0], Result):
        return f"<{len(value)} results>"
    if isinstance(value, Path):
        return repr(str(value))
    return f"{value:.4g}" if isinstance(value, float) else repr(value)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    backend: str
    """Where the work ran: "cpu" or "cuda:N"."""

    def __repr__(self) -> str:
        values = ((field.name, getattr(self, field.name)) for field in dataclasses.fields(self))
        shown = (f"{name}={_brief(value)}" for name, value in values if name[0] != "_" and value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(Result):
    """The result of `sweep`, for N inputs, R rotations and L layers."""

    layers: Table
    """A row for each layer from 0, as layers.csv. S is over all trajectories, with 0 for those that have stopped."""
    trajectories: Floats | None
    """S, of shape (N, R, L + 1), NaN after a stop. None past 66 MiB, unless `keep_trajectories`."""
    covariances: NDArray[Any] | None
    """Shape (N, R, K, D, D) at the K layers of `keep_covariances`, NaN after a stop."""
    bounds: Table | None
    """A row for each input, as from `bounds`. None under `no_bounds`, and for other blocks than the paper's."""
    quantiles: Table | None
    """As quantiles.csv, if any were asked for."""
    histograms: Table | None
    """As histograms.csv, if they were asked for."""
    rotations: int
    """R, the trajectories from each input."""
    group_size: int
    """The most trajectories that shared a rotation."""
    largest_se: float
    """The largest `ratio_se` of the layers that a tenth of the trajectories took."""
    target_met: bool | None
    limiting_ratio: float
    """What the mean ratio tends to as S -> 0."""
    theorem3_share: float
    """The largest share of Theorem 3's bound that an input's mean S takes. NaN for a replay."""
    exact_quartiles: bool
    """True up to 2**18 trajectories. Beyond, quartiles are within 1e-4 for ratios and 0.1% for S."""
    steps: int
    failed: int
    """Trajectories that broke down; each is NaN from there on."""
    seconds: float
    folder: Path | None
    _labels: list[str]
    _by_layer: list[dict[str, NDArray[Any]]]

    @property
    def inputs(self) -> Table:
        """A row for each input and layer, as inputs.csv. It can be large, so it is made when it is asked for."""
        shape = (len(self._labels), len(self.layers["layer"]))
        number, layer = np.indices(shape)
        columns = {"input": number, "label": np.array(self._labels, object)[number], "layer": layer}
        rotations = self.layers["count"][0] // len(self._labels)
        s_mean, s_se = (0.0 if rotations >= least else np.nan for least in (1, 2))  # Where all have stopped.
        for name, value in (("count", 0), ("s_mean", s_mean), ("s_se", s_se), ("theorem3", np.nan)):
            columns[name] = np.full(shape, value)
        for place, table in enumerate(self._by_layer):
            for name, values in table.items():
                columns[name][:, place] = values
        if self.bounds is not None:
            s, log_gap = self.bounds["s"][:, None], self.bounds["log_gap"][:, None]
            columns["theorem3"] = np.where(s == 0, 0, s * np.exp(layer * np.log1p(-np.exp(log_gap))))
        return Table((name, values.ravel()) for name, values in columns.items())


@dataclass(frozen=True, eq=False, repr=False)
class GridResult(Result):
    """The result of `sweep_grid`."""

    grid: Table
    """A row for each combination and layer, as grid.csv."""
    cells: Table
    """A row for each combination: dim, active, group and best_of."""
    sweeps: list[SweepResult]
    """In the order of `cells`."""
    folder: Path | None


@dataclass(frozen=True, eq=False, repr=False)
class ScanResult(Result):
    """The result of `scan`."""

    rows: Table
    """A row for each spectrum, as scan.csv."""
    spectra: Floats
    """Shape (rows, D)."""
    steps: int
    failed: int
    """Blocks that broke down, and are left out of the statistics."""
    seconds: float
    folder: Path | None


class BlockCounts(NamedTuple):
    """The blocks that it takes for S to be at or below the target. A count is None if `layers` are too few for it."""

    fewest: int | None
    """By which one trajectory is there."""
    median: int | None
    q95: int | None
    guaranteed_log10: float
    """log10 of the count by which Theorem 3 puts the mean of S there."""


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Result):
    """The result of `analyze`. Each S is a non-Standardness in nats."""

    blocks: BlockCounts
    layers: Table
    """S after each number of blocks, as depth.csv."""
    dim: int
    """The columns that were kept."""
    samples: int | None
    condition: float
    target: float
    s_floor: float
    """D (D + 3) / 4n, the S that n samples of pure noise show."""
    s: float
    """Of the input as given: the sum of the next three."""
    s_mean: float
    s_diagonal: float
    s_correlation: float
    s_normalized: float
    """Centred, and divided by the mean eigenvalue."""
    actnorm: bool
    rotations: int
    failed: int
    seconds: float
    folder: Path | None


@dataclass(frozen=True, eq=False, repr=False)
class BenchResult(Result):
    """The result of `bench`."""

    peak_gflops: float
    """The device's measured peak in double precision."""
    rows: Table
    """A row for each sweep that was timed."""


class DeviceInfo(NamedTuple):
    """One entry of `devices`."""

    backend: str
    """What the argument `backend` takes."""
    name: str
    usable: bool
    reason: str
    """Why it is not usable."""
