"""Coupling flows: fit a density to 28 x 28 images or to a table, score rows, and draw new ones.

`data` and `test` are a path as the command takes it, a DataFrame, or an array of shape (N, D) or (N, 28, 28). Images of
bytes count as 255ths. `**options` say how they are read: see `DataOptions`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._arrays import Floats, mapped
from ._call import DEFAULTS, Call, Callback
from ._errors import InvalidArgument
from ._flow_results import Evaluation, Flow, LinearFit, Study, Training
from ._inputs import (
    DataOptions,
    PathLike,
    Source,
    is_path,
    load_data,
    pairs_of,
    prepare_training,
    rows_source,
    source_of,
)
from ._like import check_like, placed_like
from ._results import Table, table_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "DataOptions",
    "Evaluation",
    "Flow",
    "LinearFit",
    "Study",
    "Training",
    "evaluate",
    "linear",
    "sample",
    "study",
    "train",
]


def _native(call: Call, flow: Flow | PathLike) -> _core.Flow:
    if isinstance(flow, Flow):
        return flow._native
    if not is_path(flow):
        raise InvalidArgument(
            f"`flow` is a {type(flow).__name__}, but must be a path, or a Flow such as train(...).flow"
        )
    return _core.load_flow(call, {"flow": flow})


def train(
    data: Source,
    test: Source | None = None,
    *,
    given: Sequence[str | int] | str | int = (),
    weights: str | int | None = None,
    kinds: Mapping[Any, str] | Sequence[str] = (),
    bounds: Mapping[Any, tuple[float | None, float | None]] | Sequence[str] = (),
    period: Mapping[Any, float] | Sequence[str] = (),
    network: str | None = None,
    depth: int | None = None,
    coupling: str | None = None,
    bins: int | None = None,
    components: int | None = None,
    degree: int | None = None,
    bound: float | None = None,
    hidden: int | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    batch: int = 240,
    lr: float = 3e-3,
    schedule: str = "thirds",
    noise: float | None = None,
    validation: float | None = None,
    whiten: bool | None = None,
    limit: int | None = None,
    resume: bool = False,
    checkpoint_seconds: float = 30,
    seed: int | None = 0,
    out: PathLike | None = None,
    force: bool = False,
    no_figures: bool = False,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
    **options: Unpack[DataOptions],
) -> Training:
    """Fits a flow to `data`.

    Args:
        test: Rows that are not trained on; by default the test images of an EMNIST download.
        given: The other columns are modelled given these: names, or numbers from 1.
        weights: The column of the rows' weights.
        kinds: For some columns, "real", "whole" or "category", in place of what their values show.
        bounds: For some columns, (low, high), of which either may be None.
        period: For some columns, their period, such as {"angle": 360}.
        network: "mixture", the default for a table: a map for each column and a mixture stand before the blocks, which
            are by default 6 of "rq-spline", for 45 epochs. Or "paper", with 20 of "affine", for 300.
        depth: Coupling blocks; at most 20 for images.
        coupling: "additive", "affine", "nlsq", "sos", "flowpp", "linear-spline", "quadratic-spline", "cubic-spline",
            "rq-spline", "naf" or "umnn". Of the next four sizes, one that it does not have is refused.
        bins: Of a spline.
        components: Of "flowpp" and "naf"; the polynomials of "sos"; the embedding of "umnn".
        degree: Of the polynomials of "sos".
        bound: The splines, "sos" and "umnn" are linear beyond -bound and bound.
        hidden: The width of dense subnets; by default 392 for images, else max(64, D).
        steps: In place of `epochs`.
        schedule: "thirds" lowers `lr` tenfold after each third of the run; or "constant".
        noise: The deviation of what is added at each use; by default 0.1 for images, else 0.
        validation: The share of rows that choose the model; by default 0.1 for a table without `test`, else 0.
        whiten: A fixed Cholesky layer in front; by default for tables.
        limit: Use only the first rows.
        resume: Go on from the checkpoint in `out`, if there is one.
        out: A run folder. It gets a checkpoint every `checkpoint_seconds`, and when the call is interrupted.
    """
    arguments = dict(locals())
    with Call(arguments, double=False) as call:
        arguments |= {name: pairs_of(arguments, name) for name in ("kinds", "bounds", "period")}
        if isinstance(weights, int | np.integer):
            arguments["weights"] = str(weights)
        fields = _core.train(call, prepare_training("train", call, arguments), arguments)
        fields |= {"flow": Flow._of(fields["flow"]), "history": table_of(fields["history"])}
        return Training(backend=call.backend, **fields)


def evaluate(
    flow: Flow | PathLike,
    data: Source,
    *,
    noise: float | None = None,
    limit: int | None = None,
    keep_latents: bool = False,
    latents: PathLike | None = None,
    log_density: PathLike | None = None,
    seed: int | None = 0,
    out: PathLike | None = None,
    force: bool = False,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
    **options: Unpack[DataOptions],
) -> Evaluation:
    """Scores each row of `data`. A table's columns are found by name, or else by place.

    Args:
        flow: A `Flow`, or the folder that `train` wrote.
        noise: The deviation of what is added to the data; by default 0, or for the paper's network the training's.
        limit: Use only the first rows.
        keep_latents: Return each row's latent.
        latents, log_density: .npy files for those arrays.
        out: A .csv file for the numbers.
    """
    given = dict(locals())
    with Call(given, double=False) as call:
        native = _native(call, flow)
        fields = _core.evaluate(call, native, load_data("evaluate", call, given, native), given)
        if latents is not None:
            fields["latents"] = mapped(latents)
        return Evaluation(backend=call.backend, **fields)


def sample(
    flow: Flow | PathLike,
    count: int = 64,
    *,
    given: Source | None = None,
    as_table: bool = False,
    temperature: float | None = None,
    latents: Source | None = None,
    like: Any = None,
    seed: int | None = 0,
    out: PathLike | None = None,
    force: bool = False,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
) -> Any:
    """New rows in the data's own units: shape (count, len(flow.columns)), or (count, 28, 28), not clipped.

    Args:
        flow: A `Flow`, or the folder that `train` wrote.
        given: For a flow that is conditioned, one row or a table of those columns: by name, or in the order of
            `Flow.given`. Each row gets `count` rows in turn.
        as_table: Return a dict of columns, with labels in place of the codes of `Flow.levels`, for pandas.DataFrame.
        temperature: The latents' deviation; 1 draws from the fitted density itself. By default 1 for a table, and for
            images the paper's 0.7.
        latents: Take these instead of drawing any, and so undo `evaluate`: an array of shape (N, D), or a path.
        like: An array of any framework. The rows get its kind, device and floating type; without it they are NumPy's.
        out: A .npy, .csv or, for images, .png file.
    """
    arguments = dict(locals())
    with Call(arguments, double=False) as call:
        native = _native(call, flow)
        if latents is not None:
            for name in ("count", "temperature"):
                if arguments[name] != DEFAULTS["sample"][name]:
                    raise InvalidArgument(f"`{name}` is for drawing new latents, so it cannot go with `latents`")
        if like is not None:
            check_like(like)
            if as_table:
                raise InvalidArgument("`like` asks for an array, so it cannot go with `as_table`")
        if as_table and native.is_images:
            raise InvalidArgument("`as_table` is for a flow that was fitted to a table")
        arguments["latents"] = source_of("latents", latents)
        if given is not None:
            source = rows_source("given", given, len(native.given))[0]
            arguments["given"] = _core.read_dataset(call, "given", {"given": source, "flow": native})
        if out is not None:
            _core.sample(call, native, arguments)
        is_stored = out is not None and Path(out).suffix == ".npy"
        rows = mapped(out) if out and is_stored else _core.sample(call, native, {**arguments, "out": None})
        if like is not None:
            return placed_like(like, rows)
        return _labelled(rows, native) if as_table else rows


def _labelled(rows: Floats, flow: _core.Flow) -> Table:
    table = Table()
    for values, (name, kind, levels) in zip(rows.T, flow.columns, strict=True):
        known = ~np.isnan(values)
        name += f".{len(table) + 1}" if name in table else ""
        if kind == "category":
            labels = np.array([label or None for label in [*levels, ""]], object)
            table[name] = labels[np.where(known, values, -1).astype(int)]
        else:
            table[name] = values.astype({"whole": int, "boolean": bool}.get(kind, float) if known.all() else float)
    return table


def study(
    data: Source,
    test: Source | None = None,
    *,
    depths: Iterable[int] = (),
    runs: int = 8,
    coupling: str | Iterable[str] = "affine",
    bins: int | None = None,
    components: int | None = None,
    degree: int | None = None,
    bound: float | None = None,
    hidden: int | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    batch: int = 240,
    lr: float = 3e-3,
    schedule: str = "thirds",
    noise: float | None = None,
    validation: float | None = None,
    whiten: bool | None = None,
    limit: int | None = None,
    seed: int | None = 0,
    out: PathLike | None = None,
    force: bool = False,
    no_figures: bool = False,
    shard: tuple[int, int] | None = None,
    checkpoint_seconds: float | None = None,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
    **options: Unpack[DataOptions],
) -> Study:
    """Trains `runs` flows of each coupling and depth, and scores them on 10 000 rows of `test`, or else of `data`.

    Args:
        depths: Such as `range(1, 7)`; by default 1 to 20.
        coupling: A name, several, or "all". A size such as `bins` applies to those that have it.
        out: A run folder. The study goes on with what an earlier call left there.
        shard: (I, N), to train only part I of N of the networks, counted from 0, for `haarflow.merge`.
        checkpoint_seconds: Between the checkpoints of a network; by default 30.

    The other arguments are those of `train`.
    """
    given = dict(locals())
    with Call(given, double=False) as call:
        fields = _core.study(call, prepare_training("study", call, given), given)
        fields["rows"] = table_of(fields["rows"])
        return Study(backend=call.backend, **fields)


def linear(
    data: Source,
    *,
    steps: int = 512,
    batch: int = 2048,
    lr: float = 0.05,
    schedule: str = "constant",
    seed: int | None = 0,
    out: PathLike | None = None,
    force: bool = False,
    no_figures: bool = False,
    backend: str = "auto",
    threads: int = 0,
    progress: Callback | None = None,
    **options: Unpack[DataOptions],
) -> LinearFit:
    """Trains one linear coupling block on Gaussian samples with the data's covariance, beside the best such block.

    Args:
        batch: New samples for each step.
        schedule: "constant", or "thirds" as for `train`.
        out: A run folder.
    """
    given = dict(locals())
    with Call(given, double=False) as call:
        return LinearFit(backend=call.backend, **_core.linear(call, load_data("linear", call, given), given))
