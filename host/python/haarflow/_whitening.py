"""Trajectories of random rotations and linear couplings: what one block does, and how many the data needs."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from . import _core
from ._arrays import mapped
from ._call import Call, Callback
from ._errors import InvalidArgument
from ._inputs import InputOptions, PathLike, Source, load_inputs, source_of
from ._results import Analysis, BlockCounts, GridResult, ScanResult, SweepResult, Table, table_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


def sweep(
    *,
    spectra: Source | None = None,
    covariance: Source | None = None,
    data: Source | None = None,
    layers: int = 32,
    rotations: int | None = None,
    target_se: float | None = None,
    active: int | None = None,
    group: str = "orthogonal",
    reflections: int | None = None,
    best_of: int | None = None,
    stop: float | None = None,
    independent: bool = False,
    grouped: bool | None = None,
    quantiles: Iterable[float] | float = (),
    histograms: bool = False,
    rotation_file: Source | None = None,
    no_bounds: bool = False,
    keep_trajectories: bool = False,
    keep_covariances: Iterable[int] = (),
    chunk: int = 0,
    seed: int | None = 0,
    out: PathLike | None = None,
    force: bool = False,
    no_figures: bool = False,
    shard: tuple[int, int] | None = None,
    resume: bool = False,
    checkpoint_seconds: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
    **options: Unpack[InputOptions],
) -> SweepResult:
    """Whitens each input again and again, by a random rotation and then the best linear coupling.

    Args:
        spectra: Shape (N, D) or (D,). This and the next two are an array or a path. Give one, or none for the paper's
            families.
        covariance: Shape (N, D, D) or (D, D); complex with `group="unitary"`.
        data: One sample a row, further axes flattened; or a DataFrame.
        layers: Steps of each trajectory, at most.
        rotations: Trajectories from each input; by default 32. With a target, at most so many.
        target_se: Run until `ratio_se` is at most this at every layer that a tenth of the trajectories take.
        active: The last coordinates, which a coupling changes; by default D // 2. With 0, each is only scaled.
        group: "orthogonal", "unitary" or "special-orthogonal"; or "permutation", "hadamard", "butterfly" or
            "householder", under which a spectrum's first rotation is still Haar.
        reflections: Of a "householder" rotation; by default D.
        best_of: Try so many rotations at each layer, and keep the one that leaves the lowest S.
        stop: A trajectory ends once S is at or below this, and counts as 0 from then on. By default 1e-24, the floor of
            rounding, or under `resume` the run's own. The paper has 1e-9.
        independent: Each trajectory has its own rotations; otherwise all inputs share them.
        grouped: A few trajectories share each rotation, and each flips signs of its own first. That is nearly as
            precise as `independent`, at a third of its cost. By default only with a target.
        quantiles: From 0 to 1, for the result's `quantiles`.
        histograms: Fill the result's `histograms`.
        rotation_file: Rotations to replay, of shape (layers, rotations, D, D): an array or a path. They need not be
            Haar, so the bounds are then only a reference.
        no_bounds: Leave out the bounds, which cost more than the steps.
        keep_trajectories: Keep every S even if that takes more than 66 MiB.
        keep_covariances: Layers, from 0, at which to keep the covariances.
        chunk: Trajectories in flight; 0 lets the back end choose. No result changes.
        out: A run folder. The arrays are streamed into it, and the result's are mapped from there.
        shard: (I, N), to run only part I of N of the rotations, counted from 0, for `merge`.
        resume: Go on from the checkpoint in `out`, start if there is none, or read the result if it is finished.
            With more `rotations` or a lower target, a finished run is extended.
        checkpoint_seconds: Between checkpoints in `out`; by default 5.
        **options: See `InputOptions`.
    """
    given = dict(locals())
    with Call(given) as call:
        inputs = load_inputs("sweep", call, given)
        fields = _core.sweep(call, inputs, {**given, "rotation_file": source_of("rotation_file", rotation_file)})
        return _sweep_result(fields, call.backend, inputs)


def _sweep_result(fields: dict[str, Any], backend: str, inputs: _core.Inputs) -> SweepResult:
    folder, labels = fields["folder"], inputs.labels()
    for name in ("trajectories", "covariances"):
        if folder and f"{name}.npy" in json.loads((folder / "run.json").read_bytes())["files"]:
            fields[name] = mapped(folder / f"{name}.npy")
    fields["layers"] = table_of(fields["layers"], "layer")
    for name in ("quantiles", "histograms"):
        fields[name] = table_of(fields[name]) if fields[name]["layer"] else None
    has_bounds = len(fields["bounds"]["s"]) > 0
    fields["bounds"] = table_of({"label": labels, **fields["bounds"]}, "input") if has_bounds else None
    return SweepResult(backend=backend, _labels=labels, **fields)


def sweep_grid(
    *,
    dim: Iterable[int] | int = (),
    active: Iterable[int] | int = (),
    group: Iterable[str] | str = (),
    best_of: Iterable[int] | int = (),
    **arguments: Any,
) -> GridResult:
    """A `sweep` for each combination of these lists. An empty list stands for the default.

    Args:
        **arguments: The others of `sweep`. The folder `out` gets grid.csv, and a sweep's folder for each combination.
    """
    bound = inspect.signature(sweep).bind(**arguments)
    bound.apply_defaults()
    given = {**bound.arguments, "active": active, "group": group, "best_of": best_of}
    dims = list(dim) if isinstance(dim, Iterable) else [dim]
    if len(dims) > 1000:
        raise InvalidArgument(f"`dim` has {len(dims)} entries, but a grid has at most 1000 combinations")
    each = [{**given["options"], "dim": one} for one in dims] or [given["options"]]
    with Call(given) as call:
        inputs = [load_inputs("sweep_grid", call, {**given, "options": options}) for options in each]
        given["rotation_file"] = source_of("rotation_file", given["rotation_file"])
        cells = _core.sweep_grid(call, inputs, given)
        sweeps = [
            _sweep_result(cell.pop("result"), call.backend, inputs[place * len(inputs) // len(cells)])
            for place, cell in enumerate(cells)
        ]
        table = table_of({name: [cell[name] for cell in cells] for name in cells[0]})
        grid = Table((name, np.repeat(values, len(sweeps[0].layers["layer"]))) for name, values in table.items())
        grid.update((name, np.concatenate([one.layers[name] for one in sweeps])) for name in sweeps[0].layers)
        return GridResult(call.backend, grid, table, sweeps, None if given["out"] is None else Path(given["out"]))


def bounds(
    *,
    spectra: Source | None = None,
    covariance: Source | None = None,
    data: Source | None = None,
    active: int | None = None,
    seed: int | None = 0,
    out: PathLike | None = None,
    force: bool = False,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
    **options: Unpack[InputOptions],
) -> Table:
    """The paper's bounds on the mean of S after one block, with a row for each input.

    `unitary` is Theorem 1, for U(D); `var_max` and `loss_only` are Theorem 2, for O(D). By Theorem 3 the mean after L
    blocks is at most gamma**L s, and `log_gap` is log(1 - gamma).

    Args:
        spectra, covariance, data, active, **options: As for `sweep`.
        out: A .csv file.
    """
    given = dict(locals())
    with Call(given) as call:
        inputs = load_inputs("bounds", call, given)
        return table_of({"label": inputs.labels(), **_core.bounds(call, inputs, given)}, "input")


def scan(
    *,
    shape: Sequence[str] | str = (),
    dim: int = 48,
    scales: int = 150,
    rotations: int = 100,
    active: int | None = None,
    seed: int | None = 0,
    out: PathLike | None = None,
    force: bool = False,
    no_figures: bool = False,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> ScanResult:
    """The single-block experiment: what share of S one rotation and coupling leave, beside the bounds.

    Args:
        shape: Any of "x", "x2", "x5", "x8", "pole" and "exp"; by default all six.
        scales: Spectra of each shape, from nearly flat to nearly singular.
        rotations: From each of O(D) and U(D).
        active: The last coordinates, which a coupling changes; by default dim // 2.
        out: A run folder.
    """
    given = dict(locals())
    with Call(given) as call:
        fields = _core.scan(call, given)
        fields["rows"] = table_of(fields["rows"])
        return ScanResult(backend=call.backend, **fields)


def analyze(
    data: Source | None = None,
    *,
    covariance: Source | None = None,
    spectra: Source | None = None,
    target: float | Literal["auto"] | None = "auto",
    rotations: int | None = None,
    layers: int = 200,
    active: int | None = None,
    group: str = "orthogonal",
    reflections: int | None = None,
    best_of: int | None = None,
    no_actnorm: bool = False,
    export: PathLike | None = None,
    seed: int | None = 0,
    out: PathLike | None = None,
    force: bool = False,
    no_figures: bool = False,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
    **options: Unpack[InputOptions],
) -> Analysis:
    """How many coupling blocks whiten one input. This concerns its mean and covariance only.

    Args:
        data, covariance, spectra, active, group, reflections, best_of, **options: As for `sweep`.
        target: The S to reach; "auto" is 0.01, or the S of as many samples of pure noise if that is larger.
        rotations: Simulated trajectories; by default 32, or 4 above D = 256.
        layers: Blocks of each trajectory, at most.
        no_actnorm: Do not scale each column to unit variance first.
        export: A .npz file for the blocks of the first trajectory to arrive.
        out: A run folder.
    """
    given = dict(locals())
    if isinstance(target, str) and target == "auto":
        given["target"] = None
    with Call(given) as call:
        inputs = load_inputs("analyze", call, given)
        fields = _core.analyze(call, inputs, given)
        fields |= {"blocks": BlockCounts(**fields["blocks"]), "layers": table_of(fields["layers"], "layer")}
        return Analysis(backend=call.backend, **fields)
