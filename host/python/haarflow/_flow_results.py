"""A trained flow, and what the functions of `haarflow.flow` return. What is undefined is NaN."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _core
from ._arrays import Floats
from ._call import Call
from ._errors import InvalidArgument
from ._inputs import PathLike, Source, rows_source
from ._like import is_tensor, placed_like
from ._results import Result, Table

if TYPE_CHECKING:
    from ._flow_module import FlowModule


class Flow:
    """A trained flow with its normalisation: immutable, and tied to no device. `train` and `Flow.load` make one."""

    __module__ = "haarflow.flow"

    def __init__(self, model: bytes) -> None:
        """`model` is the content of a model.safetensors."""
        if not isinstance(model, bytes):
            raise InvalidArgument("`model` must be the bytes of a model.safetensors; for a path use Flow.load")
        with Call({}) as call:
            self._native = _core.load_flow(call, {"model": model})

    @classmethod
    def _of(cls, native: _core.Flow) -> Flow:
        flow = cls.__new__(cls)
        flow._native = native
        return flow

    @classmethod
    def load(cls, path: PathLike) -> Flow:
        """Reads a folder that `train` wrote, or its model.safetensors."""
        with Call({}) as call:
            return cls._of(_core.load_flow(call, {"flow": path}))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Writes its model.safetensors under this name. `force` replaces an earlier model, and no other file."""
        self._native.save({"path": path, "force": force})

    def __bytes__(self) -> bytes:
        """The content of its model.safetensors."""
        return self._native.to_bytes()

    def __reduce__(self) -> tuple[type[Flow], tuple[bytes]]:
        return type(self), (bytes(self),)

    def __repr__(self) -> str:
        names = ("dim", "depth", "coupling", "parameters", "is_images")
        return f"Flow({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def log_prob(self, x: Source, *, backend: str = "auto", threads: int = 0) -> Any:
        """The log-density of each row of `x`, in the data's own units; or a float, of one row.

        A row has the columns of the training data, the given ones too, and for a category its label or its code. A
        DataFrame or a dict has them by name. An array of PyTorch, CuPy or JAX gives one, on its device and in its
        floating type. There are no gradients.
        """
        with Call({"backend": backend, "threads": threads}, double=False) as call:
            data, is_one = self._read(call, x)
            values = _core.log_prob(call, self._native, data)
        if is_tensor(x):
            return placed_like(x, values.reshape(()) if is_one else values)
        return float(values[0]) if is_one else values

    def _read(self, call: Call, x: Source) -> tuple[_core.Dataset, bool]:
        """Rows to be scored, and whether `x` is one row without that axis."""
        rows, is_one = rows_source("data", x, self.dim if self.is_images else len(self.columns) + len(self.given))
        return _core.read_dataset(call, "data", {"data": rows, "flow": self._native}), is_one

    def module(self, *, backend: str = "auto", threads: int = 0) -> FlowModule:
        """It as a torch.nn.Module without gradients: `forward` gives latents, beside `inverse`, `log_prob`, `sample`.

        This imports PyTorch.
        """
        from ._flow_module import FlowModule

        return FlowModule(self, backend=backend, threads=threads)

    @property
    def columns(self) -> list[str]:
        """The names of a sample's columns, or their numbers from 1; none for images."""
        return [name for name, _, _ in self._native.columns]

    @property
    def levels(self) -> dict[str, list[str]]:
        """Of each category and boolean among them, the labels for which the codes 0, 1, 2, ... stand."""
        return {name: levels for name, _, levels in self._native.columns if levels}

    @property
    def given(self) -> list[str]:
        """The names of the columns that it is conditioned on."""
        return self._native.given

    @property
    def dim(self) -> int:
        """Of its latents: the modelled columns that are neither constant nor dependent, or 784 for images."""
        return self._native.dim

    @property
    def depth(self) -> int:
        """Its coupling blocks."""
        return self._native.depth

    @property
    def coupling(self) -> str:
        """The name of theirs, such as "affine"."""
        return self._native.coupling

    @property
    def parameters(self) -> int:
        """The count of the trained ones."""
        return self._native.parameters

    @property
    def is_images(self) -> bool:
        """Whether it was fitted to 28 x 28 images, and not to a table."""
        return self._native.is_images


@dataclass(frozen=True, eq=False, repr=False)
class Training(Result):
    """The result of `train`. Losses are in nats a dimension."""

    flow: Flow
    history: Table
    """A row for each step, as history.csv."""
    steps: int
    kept_step: int
    """The step after which `flow` was taken: the best on held-out rows, or the last."""
    stopped_early: bool
    """After 30 epochs without a better validation loss."""
    validation_loss: float
    """Of `flow` on the held-out rows, or else the test rows."""
    gaussian_loss: float
    """Of a table's full-covariance Gaussian on the same rows."""
    test_loss: float
    samples_per_second: float
    seconds: float
    folder: Path | None


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """The result of `evaluate`, in nats a row unless a field says otherwise."""

    log_density: Floats
    """Shape (N,), in the data's own units. In both arrays a row that was left out is NaN."""
    latents: Floats | None
    """Shape (N, D), with `keep_latents` or `latents`."""
    count: int
    noise: float
    loss: float
    """The mean of (|z|^2 / 2 - J) / D: nats a dimension."""
    nll: float
    """Of the normalised data."""
    bits_per_dim: float
    """For images, on the scale from 0 to 255."""
    log_likelihood: float
    """The mean of `log_density`."""
    flow_loss: float
    """`loss` without the millionth of a Gaussian that some tables' flows have."""
    outliers: int
    """Rows whose density comes mostly from that share."""
    s: float
    """The non-Standardness of the latents."""
    s_floor: float
    """The S that as many samples of pure noise show."""
    g_plus_entropy: float
    """The latents' non-Gaussianity, plus the data's entropy."""
    next_bound: float
    """Theorem 1's bound on the mean of S after one more block."""
    flagged: int
    """Rows that break a rule which the training rows kept, such as whole numbers or a constant."""
    flags: Floats
    """Shape (N,): 1 for those, and else 0."""


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """The result of `study`."""

    rows: Table
    """A row for each network, as study.csv."""
    trained: int
    """The networks that this call worked on."""
    diverged: int
    test_rows: int
    s_floor: float
    noise: float
    seconds: float
    folder: Path | None


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(Result):
    """The result of `linear`. Each S and each loss is in nats a sample."""

    before: Floats
    """Shape (D, D): the covariance before the block."""
    predicted: Floats
    """What the best linear block makes of it (Proposition 2)."""
    trained: Floats
    """What the trained block does."""
    s_before: float
    s_predicted: float
    s_trained: float
    loss: float
    loss_optimal: float
    largest_gap: float
    """Between an entry of `trained` and that of `predicted`."""
    losses: Floats
    """Of each step's batch."""
    seconds: float
    folder: Path | None
