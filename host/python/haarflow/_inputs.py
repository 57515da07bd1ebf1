"""The input of `sweep`, `bounds` and `analyze`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from . import _core
from ._call import DEFAULTS, Call
from ._errors import InvalidArgument
from ._files import as_file


class TableOptions(TypedDict, total=False):
    """Which columns are read, and how. What is not said of a text file is told from its content."""

    columns: Sequence[str | int] | str
    """Read only these: names, or numbers from 1."""
    drop: Sequence[str | int] | str
    """Leave these out."""
    delimiter: str
    """One of ",", ";", "|", "tab" and "space"."""
    decimal: str
    """Either "." or ","."""
    header: bool
    """The first row holds names, even if they are numbers."""
    no_header: bool
    """The first row is data."""


class InputOptions(TableOptions, total=False):
    """The further keyword arguments of `sweep`, `bounds` and `analyze`.

    With `spectra`, `covariance` or `data`: `standardize`, `noise`, `columns`, `drop`, `delimiter`, `decimal`, `header`
    and `no_header`. With none of them, for the paper's families: `family`, `dim`, `vary`, `vmax` and `epsilon`.
    """

    standardize: bool
    """Scale each coordinate to unit variance."""
    noise: float
    """Then add its square to the diagonal; 0."""
    family: Sequence[str] | str
    """Any of "one", "all-but-one", "halves", "uniform" and "log-uniform"; all five."""
    dim: int
    """48."""
    vary: int
    """Spectra in each family; 128."""
    vmax: float
    """The varied eigenvalue runs from 1/vmax to vmax; 1000."""
    epsilon: float
    """Parts equal eigenvalues by this share; 1e-5."""


def check_keywords(function: str, given: Mapping[str, object], known: type) -> None:
    """Does for `**options` what Python does for named arguments."""
    for name in given:
        if name not in known.__annotations__:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")


def load_inputs(function: str, call: Call, given: Mapping[str, Any]) -> _core.Inputs:
    """The covariances that the arguments of `function` name."""
    options = given["options"]
    check_keywords(function, options, InputOptions)
    named = [name for name in ("spectra", "covariance", "data") if given[name] is not None]
    if len(named) > 1:
        raise InvalidArgument(f"`{named[0]}` and `{named[1]}` are two inputs; give one")
    for option in options:
        if named and option in DEFAULTS["family"]:
            raise InvalidArgument(f"`{option}` sets up the built-in families, so it cannot go with `{named[0]}`")
        if not named and option in DEFAULTS["file"]:
            raise InvalidArgument(f"`{option}` needs an input, such as `data`")
    if not named:
        return _core.families(call, {**options, "seed": given["seed"]})
    return _core.read_inputs(call, named[0], *as_file(call, named[0], given[named[0]], options))
