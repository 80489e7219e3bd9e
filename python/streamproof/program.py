"""Finds the `streamproof` program that belongs to this package, and runs it."""

import contextlib
import functools
import importlib.metadata
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path


class Error(Exception):
    """The program is missing, or ended without a report."""


class InputError(Error, ValueError):
    """A mistake in an input or an argument. The text is the program's own message."""


def _places(package: Path) -> Iterator[Path]:
    for wheel in importlib.metadata.distributions(name="streamproof", path=[str(package.parent)]):
        files = wheel.files or ()
        yield from (Path(str(file.locate())) for file in files if file.match("bin/streamproof"))
    yield package.parent / "bin/streamproof"  # pip's --target, whose list of files is wrong
    if package.match("share/streamproof/python/streamproof"):
        yield package.parents[3] / "bin/streamproof"
    if package.match("python/streamproof"):
        yield package.parents[1] / "build/streamproof"


@functools.cache
def _own_program() -> str | None:
    places = _places(Path(__file__).resolve().parent)
    return next((str(place) for place in places if place.is_file()), None)


def find_program() -> str:
    program = shutil.which(os.environ.get("STREAMPROOF") or _own_program() or "streamproof")
    if program is None:
        raise Error(
            "cannot find the streamproof program: build or install it, or name it in the "
            "environment variable STREAMPROOF"
        )
    return os.path.abspath(program)


def run_program(
    words: Sequence[str],
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    with subprocess.Popen(
        [find_program(), *words],
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            output, notes = process.communicate()
        except BaseException:
            process.terminate()  # unlike a kill, this lets it end its job and remove its files
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=10)
            process.kill()
            raise
    return subprocess.CompletedProcess(process.args, process.returncode, output, notes)
