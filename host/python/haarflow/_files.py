"""Arrays and data frames as files in memory.

They then meet the same readers as the command's files, so every option, check and warning is the same for both.
"""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, is_instance, on_host
from ._call import Call
from ._errors import InvalidArgument

PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathLike | ArrayLike
"""A file, or its content as an array of any framework or as a DataFrame."""
Words: TypeAlias = Mapping[int, list[str]]
"""For some columns, from 0: the labels for which their numbers 0, 1, 2, ... stand."""

_TEXT_OPTIONS = ("delimiter", "decimal", "header", "no_header")
_BLOCK_VALUES = 1 << 18


def is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def memory_file(call: Call, name: str) -> tuple[IO[bytes], str]:
    """A file that lasts as long as the call, and its path. Messages call it `name`."""
    file = call.cleanup.enter_context(os.fdopen(os.memfd_create(name), "wb"))
    path = f"/proc/self/fd/{file.fileno()}"
    call.renamed[path + r"\b"] = f"`{name}`"
    return file, path


def scratch_folder(call: Call) -> Path:
    """For work that the library does only into files, when the caller wants none. It lasts as long as the call."""
    folder = call.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="haarflow-"))
    call.renamed[rf"\. {re.escape(folder)}\S* keeps the checkpoint of step \d+"] = ""
    return Path(folder)


def header_name(label: object) -> str:
    return " ".join(str(label).splitlines()).strip() or "unnamed"


def _quoted(text: str) -> bytes:
    return b'"' + text.replace('"', '""').encode(errors="backslashreplace") + b'"'


def _write_text(file: IO[bytes], names: Iterable[object], blocks: Iterable[Floats], words: Words) -> dict[str, Any]:
    """Only text can hold names and labels. Returns the options that read it back with no guess."""
    file.write(b",".join(_quoted(header_name(name)) for name in names) + b"\n")
    cells = {place: [_quoted(" ".join(word.splitlines())) for word in column] for place, column in words.items()}
    for block in blocks:
        file.write(_core.csv_lines(block, cells))
    return {"delimiter": ",", "decimal": ".", "header": True}


def _write_frame(file: IO[bytes], name: str, frame: Any, words: Words) -> dict[str, Any]:
    if frame.empty:
        raise InvalidArgument(f"`{name}` has shape {frame.shape}, so it holds no values")
    frame = frame.infer_objects()
    text = {place: ["non-numeric"] for place, dtype in enumerate(frame.dtypes) if dtype.kind not in "biuf"}
    numbers = [place for place in range(frame.shape[1]) if place not in text]
    if any(dtype.kind == "c" for dtype in frame.dtypes):
        raise InvalidArgument(f"`{name}` has complex columns, but samples must be real; give their parts as columns")
    step = max(1, _BLOCK_VALUES // frame.shape[1])

    def block_at(first: int) -> Floats:
        part = frame.iloc[first : first + step, numbers]
        block = np.zeros((len(part), frame.shape[1]))
        block[:, numbers] = part.to_numpy(np.float64, na_value=np.nan)
        return block

    return _write_text(file, frame.columns, map(block_at, range(0, len(frame), step)), {**text, **words})


def as_file(
    call: Call, name: str, source: Any, options: Mapping[str, Any], words: Words | None = None
) -> tuple[PathLike, dict[str, Any]]:
    """The path that holds the argument `name`, and the options with which to read it."""
    if is_path(source):
        return source, dict(options)
    for option in _TEXT_OPTIONS:
        if options.get(option):
            raise InvalidArgument(f"`{option}` is for text files, but `{name}` is in memory; leave it out")
    file, path = memory_file(call, name)
    options = dict(options)
    if name in ("data", "test") and is_instance(source, "pandas", "DataFrame"):
        options |= _write_frame(file, name, source, words or {})
    elif words and source.dtype.kind != "c":
        blocks = np.array_split(source, 1 + source.size // _BLOCK_VALUES)
        names = range(1, source.shape[1] + 1)
        options |= _write_text(file, names, (np.ascontiguousarray(block, np.float64) for block in blocks), words)
    else:
        array = on_host(name, source)
        if array.ndim == 0 or array.size == 0:
            raise InvalidArgument(f"`{name}` has shape {array.shape}, but must be an array with values, or a path")
        if array.dtype.char in "gG":
            array = array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
        np.save(file, array, allow_pickle=False)
    file.flush()
    return path, options
