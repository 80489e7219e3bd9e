"""Writes one rank's recording. docs/recording-format.md describes the records."""

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

FORMAT = "streamproof-recording"
VERSION = 1

_RECORDS_PER_WRITE = 512

# ASCII only, so that a file name which is not valid Unicode still gives a valid line.
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def rank_file(folder: Path, rank: int) -> Path:
    return folder / f"rank-{rank}.jsonl"


def readable(text: str) -> str:
    """Replaces the lone surrogates that stand for undecodable bytes, which JSON readers refuse."""
    return text.encode("utf-8", "replace").decode("utf-8")


class Log:
    """Appends whole lines. It keeps its own buffer, which a forked child can drop unwritten."""

    def __init__(self, path: Path, header: Mapping[str, object]) -> None:
        self._file: int | None = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        self._path = path
        self._size = 0  # of the whole lines that are written
        self._failure: OSError | None = None
        self._lines = [_encode({"format": FORMAT, "version": VERSION, **header})]
        self._flushing = False
        self._caveats: set[str] = set()
        self.flush()

    def write(self, *record: object) -> None:
        self._lines.append(_encode(record))
        if len(self._lines) >= _RECORDS_PER_WRITE:
            self.flush()

    def caveat(self, text: str, *, forbids_safe: bool = False) -> None:
        if text not in self._caveats:
            self._caveats.add(text)
            self.write("caveat", readable(text), forbids_safe)

    def flush(self) -> None:
        # The garbage collector may log a free, and so come back here, at any moment.
        if self._flushing:
            return
        self._flushing = True
        try:
            lines, self._lines = self._lines, []
            data = "".join(line + "\n" for line in lines).encode("ascii")
            rest = memoryview(data)
            while rest and self._file is not None:
                rest = rest[os.write(self._file, rest) :]
            self._size += len(data)
        except OSError as error:
            self._give_up()
            self._failure = OSError(error.errno, error.strerror, str(self._path))
            raise self._failure from None
        except BaseException:  # Ctrl-C
            self._give_up()
            raise
        finally:
            self._flushing = False

    def close(self) -> None:
        """Raises an earlier failure again: a finalizer or the script may have swallowed it."""
        self.flush()
        self.abandon()
        if self._failure is not None:
            raise self._failure

    def _give_up(self) -> None:
        """Takes back a part of a line. With records missing, the log must never get its `end`."""
        if self._file is not None:
            with contextlib.suppress(OSError):
                if self._size == 0:
                    self._path.unlink()
                else:
                    os.ftruncate(self._file, self._size)
        self.abandon()

    def abandon(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None
