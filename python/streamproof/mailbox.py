"""Carries values through files, between ranks that do not run at the same time.

A rank only ever waits for a lower one, so ranks can run in any number at once, in order, and a
script whose collectives would hang is still recorded to its end.
"""

import shutil
import time
from pathlib import Path

_FOLDER = ".messages"
_POLL_SECONDS = 0.01


class Mailbox:
    def __init__(self, recording: Path, rank: int) -> None:
        self._folder = recording / _FOLDER
        self._rank = rank

    @staticmethod
    def clear(recording: Path) -> None:
        shutil.rmtree(recording / _FOLDER, ignore_errors=True)

    def send(self, channel: str, data: bytes) -> None:
        path = self._path(channel, self._rank)
        self._folder.mkdir(exist_ok=True)
        partial = path.with_name(f"{path.name}.partial")
        try:
            partial.write_bytes(data)
            partial.replace(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        finally:
            partial.unlink(missing_ok=True)

    def receive(self, channel: str, sender: int) -> bytes | None:
        path = self._path(channel, sender)
        if sender >= self._rank:
            return None
        running = self._folder / f"running-{sender}"  # kept by `streamproof record`
        while not path.exists() and running.exists():
            time.sleep(_POLL_SECONDS)
        return path.read_bytes() if path.exists() else None

    def _path(self, channel: str, sender: int) -> Path:
        return self._folder / f"{channel}-from-{sender}"
