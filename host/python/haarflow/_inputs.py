"""Files, arrays and data frames as the library's sources, and the options with which they are read."""

from __future__ import annotations

import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import is_instance, on_host
from ._call import DEFAULTS, Call
from ._errors import InvalidArgument

PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathLike | ArrayLike
"""A file, or its content as an array of any framework or as a DataFrame."""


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


class DataOptions(TableOptions, total=False):
    """How a flow's data is read.

    `split` and `transpose` are for images; `columns`, `drop`, `delimiter`, `decimal`, `header` and `no_header`
    for tables.
    """

    split: str
    """Of an EMNIST download; "digits"."""
    transpose: bool | None
    """Swap each image's rows and columns; by default for EMNIST alone."""


def check_keywords(function: str, given: Mapping[str, object], known: type) -> None:
    """Does for `**options` what Python does for named arguments."""
    for name in given:
        if name not in known.__annotations__:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")


def is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def storable(text: object) -> str:
    """A name or a label on one line, in UTF-8."""
    return " ".join(str(text).splitlines()).strip().encode(errors="backslashreplace").decode()


def _coded(column: Any) -> tuple[Any, list[str]]:
    """The texts of a Series, and each value's place among them."""
    if is_instance(column.dtype, "pandas", "CategoricalDtype"):
        codes, texts = column.cat.codes.to_numpy(), column.cat.categories
    elif column.dtype.kind == "M":  # One date shows the kind.
        codes, texts = -column.isna().to_numpy(np.int8), column.dropna()[:1]
    else:
        codes, texts = (column.map(str, na_action="ignore") if column.dtype == object else column).factorize()
    return codes, [storable(text) for text in texts]


def _frame_values(name: str, frame: Any, labels: dict[int, list[str]]) -> Any:
    """Its numbers, without a copy if they are one block of floats. `labels` gains the other columns."""
    if any(dtype.kind == "c" for dtype in frame.dtypes):
        raise InvalidArgument(f"`{name}` has complex columns, but samples must be real; give their parts as columns")
    is_number = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], bool)
    if is_number.all():
        return frame.to_numpy(np.float64, na_value=np.nan)
    values = np.zeros(frame.shape, order="F")
    values[:, is_number] = frame.iloc[:, is_number].to_numpy(np.float64, na_value=np.nan)
    for place in np.flatnonzero(~is_number).tolist():
        values[:, place], labels[place] = _coded(frame.iloc[:, place])
    return values


def source_of(name: str, given: Any, labels: Mapping[int, list[str]] | None = None) -> Any:
    """The argument `name` for the library: a path as it is, or the description of an array where it lies.

    `labels` has, for some columns from 0, the texts for which their numbers 0, 1, 2, ... stand.
    """
    if given is None or is_path(given):
        return given
    labels, names, categories = dict(labels or {}), [], []
    if name in ("data", "test", "given") and is_instance(given, "pandas", "DataFrame"):
        names = [storable(label) for label in given.columns]
        categories = [at for at, dtype in enumerate(given.dtypes) if is_instance(dtype, "pandas", "CategoricalDtype")]
        given = _frame_values(name, given.infer_objects(), labels)
        # Digits that somebody kept as text are codes, as postcodes are.
        categories += [at for at, texts in labels.items() if texts and all(text.isdigit() for text in texts)]
    array = on_host(name, given)
    if array.dtype.char in "gG":  # Their padding would make equal arrays differ.
        array = array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
    interface = array.__array_interface__
    table = {"names": names, "labels": labels, "categories": categories}
    return {**interface, "address": interface["data"][0], "array": array, **table}


def _stored_run(function: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Names the folder of a run that goes on, whose data must be read as it was when it began."""
    goes_on = given.get("resume") or (function == "study" and not given["force"])
    return {"goes_on": given["out"]} if goes_on and given["out"] is not None else {}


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
    sources = {name: source_of(name, given[name]) for name in named}
    return _core.read_inputs(
        call, "".join(named), {**options, **sources, **_stored_run(function, given), "seed": given["seed"]}
    )


def load_data(function: str, call: Call, given: Mapping[str, Any], flow: _core.Flow | None = None) -> _core.Dataset:
    """The argument `data` of `function`; with `flow`, the columns that it was fitted to."""
    check_keywords(function, given["options"], DataOptions)
    with_categories = function == "train" and given["network"] != "paper" and given["whiten"] is not False
    reading = {**given["options"], **_stored_run(function, given), "with_categories": with_categories}
    return _core.read_dataset(call, "data", {**reading, "data": source_of("data", given["data"]), "flow": flow})


def _labelled_source(name: str, columns: list[Any], names: list[str]) -> Any:
    """Of columns of numbers or labels."""
    if len({len(column) for column in columns}) != 1:
        raise InvalidArgument(f"`{name}` needs one or more columns, all of one length")
    values, labels = np.empty((len(columns[0]), len(columns))), {}
    for place, column in enumerate(columns):
        if all(isinstance(cell, numbers.Real | np.bool_) for cell in column):
            values[:, place] = column
        else:
            texts, values[:, place] = np.unique(["" if c is None else storable(c) for c in column], return_inverse=True)
            labels[place] = texts.tolist()
    return source_of(name, values, labels) | {"names": names}


def rows_source(name: str, x: Any, width: int) -> tuple[Any, bool]:
    """As source_of(), for rows of `width` values; and whether `x` is one row, or one image, without that axis."""
    if is_instance(x, "pandas", "Series"):
        x = x.to_dict() if width > 1 else x.to_frame()
    if is_path(x) or is_instance(x, "pandas", "DataFrame"):
        return source_of(name, x), False
    if isinstance(x, Mapping):
        columns = [np.atleast_1d(np.asarray(column, object)) for column in x.values()]
        return _labelled_source(name, columns, [storable(key) for key in x]), all(np.ndim(c) == 0 for c in x.values())
    has_labels = (
        isinstance(x, list | tuple | np.ndarray)
        and np.asarray(x, None if isinstance(x, np.ndarray) else object).dtype.kind in "OUT"
    )
    array = np.asarray(x, object) if has_labels else on_host(name, x)
    is_one = array.ndim == 0 or (array.size == width > 1 and array.shape in ((width,), (28, 28)))
    array = array[None] if is_one else array
    if has_labels and array.ndim <= 2 and array.size:
        return _labelled_source(name, list(array.reshape(len(array), -1).T), []), is_one
    return source_of(name, array.tolist() if has_labels else array), is_one


def pairs_of(given: Mapping[str, Any], name: str) -> Any:
    """An argument as the command's list of COLUMN=TEXT, if it is a mapping. A pair of bounds is LOW:HIGH."""
    if not isinstance(given[name], Mapping):
        return given[name]

    def text(value: Any) -> str:
        ends = value if isinstance(value, tuple | list | np.ndarray) else [value]
        return ":".join("" if end is None else str(end) for end in ends)

    return [f"{column}={text(value)}" for column, value in given[name].items()]


def prepare_training(function: str, call: Call, given: dict[str, Any]) -> _core.Dataset:
    """Returns the data, and reads `test` into `given`."""
    if given["steps"] is not None and given["epochs"] is not None:
        raise InvalidArgument("`epochs` and `steps` both set the run's length; give one")
    for name in ("resume", "shard"):
        if given.get(name) and given["out"] is None:
            raise InvalidArgument(f"`{name}` needs `out`, the folder of the run")
    data, options = load_data(function, call, given), given["options"] | _stored_run(function, given)
    if given["test"] is None and is_path(given["data"]) and _core.has_test_images({**options, "data": given["data"]}):
        given["test"] = given["data"]
    if given["test"] is not None:
        given["test"] = _core.read_dataset(
            call, "test", {**options, "data": data, "test": source_of("test", given["test"])}
        )
    return data
