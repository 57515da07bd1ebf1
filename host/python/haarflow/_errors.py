"""What haarflow raises and warns of. Tracebacks and pickles use the public names."""

import re

import numpy as np


class Error(Exception):
    """The base of haarflow's errors. The message names the argument, file or item, the cause and the way out."""

    __module__ = "haarflow"

    @property
    def option(self) -> str | None:
        """The first argument that the message names as wrong or as a way out."""
        named = re.search(r"`(\w+)(=False)?`(?!:)", str(self))
        return self.__dict__.get("_option", named and named[1])


class InvalidArgument(Error, ValueError):
    """A bad option or bad input, or a job past a limit."""

    __module__ = "haarflow"


class LinAlgError(InvalidArgument, np.linalg.LinAlgError):
    """A batched operation met a wrong shape or a bad item."""

    __module__ = "haarflow"


class RuntimeFailure(Error, RuntimeError):
    """The device or the disk failed while running, or a loss diverged."""

    __module__ = "haarflow"


class HaarflowWarning(UserWarning):
    """The call went on, but perhaps not as meant: it left out a column, say, or a trajectory broke down."""

    __module__ = "haarflow"
