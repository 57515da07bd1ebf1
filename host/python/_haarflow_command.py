"""Becomes the `haarflow` command. It lies outside the package, so that starting the command loads no NumPy."""

import importlib.util
import os
import signal
import sys


def main() -> None:
    """Replaces this process with the program in the package's folder."""
    # Python ignores these two, and a program inherits what is ignored.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    package = importlib.util.find_spec("haarflow")
    for folder in (package and package.submodule_search_locations) or ():
        program = os.path.join(folder, "haarflow")
        if os.path.isfile(program):
            try:
                os.execv(program, [program, *sys.argv[1:]])
            except OSError as error:
                sys.exit(f"haarflow: error: cannot start {program} ({error.strerror}); install haarflow again")
    sys.exit("haarflow: error: the package's folder lacks the program; install haarflow again")
