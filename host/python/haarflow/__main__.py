"""`python -m haarflow` is the `haarflow` command."""

from _haarflow_command import main

if __name__ == "__main__":
    main()
