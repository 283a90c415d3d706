"""Signals that stop a command, all treated as Ctrl-C is."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import current_thread, main_thread
from typing import Protocol, TypeVar

_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


class _Output(Protocol):
    def close(self) -> None: ...


Output = TypeVar("Output", bound=_Output)


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.exit_status = 128 + number


@contextmanager
def stoppable() -> Iterator[None]:
    """The first signal raises `Stopped`, so that every output is closed on the way out.

    `timeout` and service managers may send theirs twice, so only a further Ctrl-C is heeded.
    """
    received: list[int] = []

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1 or number == signal.SIGINT:
            raise Stopped(number)

    with _handling(stop):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal waits until the block has ended, so that no output is left half written."""
    received: list[int] = []
    try:
        with _handling(lambda number, _frame: received.append(number)):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def closing_whole(output: Output) -> Iterator[Output]:
    try:
        yield output
    finally:
        with uninterrupted():
            output.close()


@contextmanager
def _handling(handler: Callable[[int, object], None]) -> Iterator[None]:
    with ExitStack() as before:
        # Only the main thread hears signals, and one that `nohup` ignores stays ignored.
        for number in _SIGNALS if current_thread() is main_thread() else ():
            if signal.getsignal(number) is not signal.SIG_IGN:
                before.callback(signal.signal, number, signal.signal(number, handler))
        yield
