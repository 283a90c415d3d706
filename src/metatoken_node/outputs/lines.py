"""A text file that holds only whole lines, however the run ends."""

from pathlib import Path


class LineFile:
    def __init__(self, path: Path) -> None:
        self._file = path.open("wb", buffering=0)

    def write(self, line: str) -> None:
        """One system call, which is undone if the disk takes only part of it."""
        start, rest = self._file.tell(), line.encode()
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._file.truncate(start)
            raise OSError(error.errno, error.strerror, self._file.name) from None

    def close(self) -> None:
        self._file.close()
