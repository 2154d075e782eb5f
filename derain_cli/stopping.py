"""The signals that ask a command to stop: Ctrl-C, `kill`, and a terminal that closes."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def on_stop(handler: Callable[..., None] | signal.Handlers) -> dict[int, Any]:
    """Handle the stop signals, and return their former handlers. One that is ignored, as under nohup, stays so."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    heeded = [number for number in STOP_SIGNALS if signal.getsignal(number) not in (signal.SIG_IGN, None)]
    return {number: signal.signal(number, handler) for number in heeded}


@contextmanager
def stops_held_back() -> Iterator[None]:
    """Processes started meanwhile never get the stop signals. This one gets them afterwards."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Turn the stop signals into a flag, for work that must not be cut in half."""
    stop = threading.Event()
    handlers = on_stop(lambda *_: stop.set())
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
