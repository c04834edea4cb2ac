"""Stops a command's work on a signal or on --fail-fast."""

import threading
from collections.abc import Callable

from strate.errors import InterruptedRunError


class Cancellation:
    def __init__(self) -> None:
        self._event = threading.Event()
        self._listeners: list[Callable[[], None]] = []

    @property
    def is_cancelled(self) -> bool:
        return self._event.is_set()

    def on_cancel(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    def cancel(self) -> None:
        self._event.set()
        for listener in self._listeners:
            listener()

    def check_cancelled(self) -> None:
        if self.is_cancelled:
            raise InterruptedRunError

    def sleep(self, seconds: float) -> None:
        self._event.wait(seconds)
        self.check_cancelled()
