"""One call into the library: the Device that it borrows, and what it tells the caller on the way."""

from __future__ import annotations

import atexit
import logging
import os
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Any, NamedTuple

from . import _core
from ._errors import HaarflowWarning, InvalidArgument

DEFAULTS = _core.defaults()
_MOST_IDLE_DEVICES = 16


class Progress(NamedTuple):
    """How far a long call has come."""

    unit: str
    """What is counted, such as "steps" or "rows". A new unit starts a new stage."""
    done: int
    total: int
    """An estimate, which may change as the call goes on; 0 if unknown."""
    resumed: int
    """The part of `done` that an earlier call did."""
    loss: float | None
    """While a flow is trained."""


Callback = Callable[[Progress], object]


class _Devices:
    """Lends each running call a Device of its own, and keeps those that come back."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """A forked child has neither the Devices' threads nor those that were in a call."""
        self.lock = threading.RLock()
        self.call_ended = threading.Condition(self.lock)
        self.idle: list[tuple[object, _core.Device]] = []
        self.calls: set[Call] = set()
        self.exiting_thread: int | None = None

    def take(self, key: object) -> _core.Device | None:
        with self.lock:
            for place in reversed(range(len(self.idle))):
                if self.idle[place][0] == key:
                    return self.idle.pop(place)[1]
        return None

    def stop_daemon(self) -> None:
        if self.exiting_thread not in (None, threading.get_ident()):
            raise SystemExit

    def close(self) -> None:
        """Ends the calls of daemon threads, which would crash as the interpreter and the libraries are torn down."""
        with self.lock:
            self.exiting_thread = threading.get_ident()
            # A call whose callback is blocked never ends.
            self.call_ended.wait_for(lambda: all(call.thread == self.exiting_thread for call in self.calls), timeout=10)
            self.idle.clear()


_devices = _Devices()
os.register_at_fork(after_in_child=_devices.forget)
atexit.register(_devices.close)


class Call:
    """The context of one call. `given` holds its `progress` and, if it needs a Device, `backend` and `threads`.

    `double` says whether its work is in double precision, for which "auto" passes over a card that is slow at that.
    """

    def __init__(self, given: Mapping[str, Any], *, double: bool = True) -> None:
        self.callback: Callback | None = given.get("progress")
        if self.callback is not None and not callable(self.callback):
            raise InvalidArgument("`progress` must be a function that takes a haarflow.Progress")
        self.device: _core.Device | None = None
        self.thread = threading.get_ident()
        self._options = {name: given[name] for name in ("backend", "threads") if name in given}
        self._double = double
        self._key = repr((self._options, double))

    @property
    def backend(self) -> str:
        return self.device.backend if self.device else "cpu"

    def __enter__(self) -> Call:
        try:
            with _devices.lock:
                _devices.stop_daemon()
                _devices.calls.add(self)
            if self._options:
                self.device = _devices.take(self._key) or self._open_device()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def _open_device(self) -> _core.Device:
        device = _core.open_device(self._options, self._double)
        for message in device.warnings:
            self.warn(message)
        if device.fallback_reason:
            self.note(f"using the CPU: {device.fallback_reason}")
        return device

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        device, self.device = self.device, None
        with _devices.lock:
            # After anything but a refusal, the Device may be broken or hold much memory.
            if device and (error is None or isinstance(error, InvalidArgument)):
                _devices.idle.append((self._key, device))
                del _devices.idle[:-_MOST_IDLE_DEVICES]
            del device
            _devices.calls.discard(self)
            _devices.call_ended.notify_all()

    # The library's Monitor calls these three, on the calling thread.

    def report(self, unit: str, done: int, total: int, resumed: int, loss: float | None) -> None:
        _devices.stop_daemon()
        if self.callback is not None:
            self.callback(Progress(unit, done, total, resumed, loss))

    def warn(self, message: str) -> None:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(message, HaarflowWarning, stacklevel=level)

    def note(self, message: str) -> None:
        logging.getLogger("haarflow").info("%s", message)
