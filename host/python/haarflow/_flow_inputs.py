"""The data and the training options of the functions of `haarflow.flow`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import _core
from ._call import DEFAULTS, Call
from ._errors import InvalidArgument
from ._files import as_file, is_path, scratch_folder
from ._inputs import TableOptions, check_keywords


class DataOptions(TableOptions, total=False):
    """How a flow's data is read.

    `split` and `transpose` are for images; `columns`, `drop`, `delimiter`, `decimal`, `header` and `no_header`
    for tables.
    """

    split: str
    """Of an EMNIST download; "digits"."""
    transpose: bool | None
    """Swap each image's rows and columns; by default for EMNIST alone."""


def load_data(function: str, call: Call, given: Mapping[str, Any], flow: _core.Flow | None = None) -> _core.Dataset:
    """The argument `data` of `function`; with `flow`, the columns that it was fitted to."""
    check_keywords(function, given["options"], DataOptions)
    path, options = as_file(call, "data", given["data"], given["options"])
    return flow.read_data(call, path, options) if flow else _core.read_dataset(call, path, options)


def prepare_training(function: str, call: Call, given: dict[str, Any]) -> _core.Dataset:
    """Returns the data. In `given`, it reads `test`, and sets a scratch `out` if there is none."""
    if given["steps"] is not None and given["epochs"] != DEFAULTS["train"]["epochs"]:
        raise InvalidArgument("`epochs` and `steps` both set the run's length; give one")
    data = load_data(function, call, given)
    if given["test"] is None and is_path(given["data"]) and _core.has_test_images(given["data"], given["options"]):
        given["test"] = given["data"]
    if given["test"] is not None:
        path, options = as_file(call, "test", given["test"], given["options"])
        given["test"] = _core.read_test(call, data, path, options)
    if given["out"] is None:
        if given.get("resume"):
            raise InvalidArgument("`resume` needs `out`, the folder of the run")
        given |= {"out": scratch_folder(call) / "run", "no_figures": True}
    return data
