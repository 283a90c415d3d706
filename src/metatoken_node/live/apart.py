"""The language model as a source in another process, where it cannot hold up or kill ours."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing import Pipe

from metatoken_node.camera.view import View
from metatoken_node.config import Config
from metatoken_node.errors import MetaTokenError
from metatoken_node.live.newest import NewestFrames
from metatoken_node.sources.evidence import Evidence, Hardware
from metatoken_node.types import SourceName

_RETRY_S = 2.0
_EXIT_S = 0.5
_log = logging.getLogger(__name__)


class VlmApart:
    """`observe` never waits. While the process is down, every view's evidence is a fault."""

    name: SourceName = "vlm"

    def __init__(self, config: Config) -> None:
        self._config, self._lock = config, threading.Lock()
        self._waiting: NewestFrames[View] = NewestFrames()
        self._arrived: list[Evidence] = []
        self._in_pass: set[str] = set()
        self._last_offered: dict[str, Evidence] = {}
        self._closing = threading.Event()
        self.fault: str | None = None
        self.restarts, self.pass_s = 0, 0.0
        self._process = _Process(config)
        self.hardware = self._process.loaded()
        threading.Thread(target=self._serve, name="vlm", daemon=True).start()

    def observe(self, views: Sequence[View]) -> list[Evidence]:
        with self._lock:
            if not self.fault and self._process.has_ended():
                self._fail(self._process.ending())
            for view in views:
                self._last_offered[view.camera] = Evidence.on(view, self.name)
                if self.fault:
                    self._arrived.append(Evidence.on(view, self.name, self.fault))
                if view.camera not in self._in_pass:
                    self._waiting.put(view.camera, view)
            arrived, self._arrived = self._arrived, []
            self._in_pass -= {each.camera for each in arrived}
        return arrived

    def is_looking_at(self, camera: str) -> bool:
        """A view of that camera would be passed over."""
        return camera in self._in_pass

    def close(self) -> None:
        with self._lock:
            self._closing.set()
            self._waiting.close()
            self._process.end()

    def _serve(self) -> None:
        while views := self._waiting.take(self.hardware.batch):
            try:
                if self.fault:
                    self._restart()
                else:
                    self._look(list(views.values()))
            except MetaTokenError as error:
                with self._lock:
                    self._fail(str(error))
                self._closing.wait(_RETRY_S)

    def _look(self, views: Sequence[View]) -> None:
        with self._lock:
            self._in_pass |= {each.camera for each in views}
        start_s = time.monotonic()
        # `replace` leaves behind what a view has cached, which is much and of no use there.
        evidence = self._process.observe(
            [replace(each) for each in views], self._config.detector.inference_timeout_s
        )
        with self._lock:
            self.pass_s = time.monotonic() - start_s
            if not self.fault:
                self._arrived += evidence

    def _restart(self) -> None:
        with self._lock:
            if self._closing.is_set():
                return
            self._process.end()
            self._process = _Process(self._config)
        self._process.loaded()
        with self._lock:
            self.fault, self.restarts = None, self.restarts + 1

    def _fail(self, fault: str) -> None:
        """Looks that still count are withdrawn."""
        if fault != self.fault and not self._closing.is_set():
            _log.warning("The language model failed, so nothing is clear: %s", fault)
        self.fault = fault
        self._arrived += [replace(each, fault=fault) for each in self._last_offered.values()]


class _Process:
    def __init__(self, config: Config) -> None:
        self._connection, theirs = Pipe()
        self._hung = False
        with theirs:
            # In a session of its own, Ctrl-C reaches only its parent.
            self._child = subprocess.Popen(
                [sys.executable, "-m", f"{__package__}.worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._config = config

    def loaded(self) -> Hardware:
        with self._talking():
            self._connection.send(self._config)
            reply: Hardware | MetaTokenError = self._connection.recv()
        if isinstance(reply, MetaTokenError):
            self.end()
            raise reply
        return reply

    def observe(self, views: Sequence[View], timeout_s: float) -> list[Evidence]:
        watchdog = threading.Timer(timeout_s, self._kill_hung)
        watchdog.daemon = True
        watchdog.start()
        try:
            with self._talking():
                self._connection.send(views)
                return list(self._connection.recv())
        finally:
            watchdog.cancel()

    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def ending(self) -> str:
        if self._hung:
            return "a pass took longer than detector.inference_timeout_s"
        return f"its process ended with status {self._child.returncode}"

    def end(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            assert self._child.stdin
            self._child.stdin.close()
            self._child.wait(_EXIT_S)
        self._child.kill()
        self._child.wait()

    def _kill_hung(self) -> None:
        self._hung = True
        self._child.kill()

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            self.end()
            raise MetaTokenError(self.ending()) from None
