"""Trajectories of random rotations and linear couplings."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from . import _core
from ._arrays import mapped
from ._call import DEFAULTS, Call, Callback
from ._files import PathLike, Source, as_file
from ._inputs import InputOptions, load_inputs
from ._results import SweepResult, table_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _add_replay(call: Call, given: dict[str, Any]) -> None:
    """The rotations decide what the caller did not set."""
    replay = given["replay"] = _core.read_rotations(call, as_file(call, "rotation_file", given["rotation_file"], {})[0])
    defaults = DEFAULTS["sweep"]
    if replay.is_complex and given["group"] == defaults["group"]:
        given["group"] = "unitary"
    if given["layers"] not in (defaults["layers"], replay.layers) or given["rotations"] not in (
        defaults["rotations"],
        replay.count,
    ):
        call.warn(
            f"`rotation_file` sets {replay.layers} layers and {replay.count} rotations; "
            "`layers` and `rotations` have no effect"
        )


def sweep(
    *,
    spectra: Source | None = None,
    covariance: Source | None = None,
    data: Source | None = None,
    layers: int = 32,
    rotations: int = 32,
    active: int | None = None,
    group: str = "orthogonal",
    stop: float | None = None,
    independent: bool = False,
    rotation_file: Source | None = None,
    no_bounds: bool = False,
    keep_trajectories: bool = False,
    keep_covariances: Iterable[int] = (),
    chunk: int = 0,
    seed: int = 0,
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
        rotations: Trajectories from each input.
        active: The last coordinates, which a coupling changes; by default D // 2.
        group: "orthogonal", "unitary", "special-orthogonal" or "permutation", under which a spectrum starts in a
            random basis.
        stop: A trajectory ends once S is at or below this, and counts as 0 from then on. By default 1e-24, the floor of
            rounding, or under `resume` the run's own. The paper has 1e-9.
        independent: Each trajectory has its own rotations; otherwise all inputs share them.
        rotation_file: Rotations to replay, of shape (layers, rotations, D, D): an array or a path. They need not be
            Haar, so the bounds are then only a reference.
        no_bounds: Leave out the bounds, which cost more than the steps.
        keep_trajectories: Keep every S even if that takes more than 66 MiB.
        keep_covariances: Layers, from 0, at which to keep the covariances.
        chunk: Trajectories in flight; 0 lets the back end choose. No result changes.
        out: A run folder. The arrays are streamed into it, and the result's are mapped from there.
        shard: (I, N), to run only part I of N of the rotations, counted from 0, for `merge`.
        resume: Go on from the checkpoint in `out`, start if there is none, or read the result if it is finished.
        checkpoint_seconds: Between checkpoints in `out`; by default 5.
        **options: See `InputOptions`.
    """
    given = dict(locals())
    with Call(given) as call:
        if rotation_file is not None:
            _add_replay(call, given)
        inputs = load_inputs("sweep", call, given)
        fields = _core.sweep(call, inputs, given)
        fields |= {"backend": call.backend, "_labels": inputs.labels(), "_by_layer": fields.pop("by_layer")}
    record = fields.pop("run_json")
    for name in ("trajectories", "covariances"):
        if record and f"{name}.npy" in json.loads(record)["files"]:
            fields[name] = mapped(fields["folder"] / f"{name}.npy")
    fields["layers"] = table_of(fields["layers"], "layer")
    has_bounds = len(fields["bounds"]["s"]) > 0
    fields["bounds"] = table_of({"label": fields["_labels"], **fields["bounds"]}, "input") if has_bounds else None
    return SweepResult(**fields)
