"""What one block does, and how many the data needs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from . import _core
from ._call import Call, Callback
from ._files import PathLike, Source, scratch_folder
from ._inputs import InputOptions, load_inputs
from ._results import Analysis, BlockCounts, ScanResult, Table, table_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


def bounds(
    *,
    spectra: Source | None = None,
    covariance: Source | None = None,
    data: Source | None = None,
    active: int | None = None,
    seed: int = 0,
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
    seed: int = 0,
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
    no_actnorm: bool = False,
    export: PathLike | None = None,
    seed: int = 0,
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
        data, covariance, spectra, active, group, **options: As for `sweep`.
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
        if export is not None and out is None:
            given |= {"out": scratch_folder(call) / "run", "no_figures": True}
        fields = _core.analyze(call, inputs, given)
        fields |= {"blocks": BlockCounts(**fields["blocks"]), "layers": table_of(fields["layers"], "layer")}
        if out is None:
            fields["folder"] = None
        return Analysis(backend=call.backend, **fields)
