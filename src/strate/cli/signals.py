"""A signal cancels the statements and lets the command end in order, so that its results are written."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from strate.cancellation import Cancellation
from strate.messages import Log


@contextmanager
def cancelling_on_signals(cancellation: Cancellation, log: Log) -> Iterator[threading.Event]:
    """The event says whether a signal came."""
    signalled = threading.Event()

    def stop() -> None:
        cancellation.cancel()
        log.info("Stopping. A second signal ends strate at once.")

    def interrupt(number: int, _: Any) -> None:
        if signalled.is_set():
            os._exit(128 + number)
        signalled.set()
        threading.Thread(target=stop).start()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield signalled
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
