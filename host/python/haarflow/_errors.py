"""What haarflow raises and warns of. Tracebacks and pickles use the public names."""


class Error(Exception):
    """The base of haarflow's errors. The message names the argument, file or item, the cause and the way out."""

    option: str | None = None
    """The first of the library's options that the message names."""

    __module__ = "haarflow"


class InvalidArgument(Error, ValueError):
    """A bad option or bad input, or a job past a limit."""

    __module__ = "haarflow"


class RuntimeFailure(Error, RuntimeError):
    """The device or the disk failed while running, or a loss diverged."""

    __module__ = "haarflow"


class HaarflowWarning(UserWarning):
    """The call went on, but perhaps not as meant: it left out a column, say, or a trajectory broke down."""

    __module__ = "haarflow"
