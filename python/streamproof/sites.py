"""Python call sites: where a call comes from, and what the code there calls its result."""

import contextlib
import itertools
import linecache
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType

from streamproof.log import Log, readable

_DEPTH = 4
_MAX_TEXT = 400
_MAX_STATEMENT_LINES = 6

_TARGET = re.compile(r"\s*(?:\w+\.)*(\w+)\s*(?:\[.*\])?\s*(?::[^=]+)?=(?!=)")
_APPEND = re.compile(r"\s*(?:\w+\.)*(\w+)(?:\[.*\])?\.append\(")


@dataclass(frozen=True)
class Stack:
    id: int
    place: str  # `train.py:12`, for a caveat
    variable: str | None  # what the innermost statement assigns to
    in_timer: bool


def _variable_at(filename: str, line: int) -> str | None:
    # A continuation line belongs to the nearest line above it that leaves a bracket open.
    first = line
    depth = 0
    for above in range(line - 1, max(line - _MAX_STATEMENT_LINES, 0), -1):
        text = linecache.getline(filename, above).partition("#")[0]
        depth += sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))
        if depth > 0:
            first, depth = above, 0
    text = linecache.getline(filename, first)
    found = _TARGET.match(text) or _APPEND.match(text)
    return found[1] if found else None


def _last_line(frame: FrameType) -> int:
    if sys.version_info >= (3, 11):
        span = next(itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None), None)
        if span and span[1]:
            return span[1]
    return frame.f_lineno


def _function_name(frame: FrameType) -> str:
    return "" if frame.f_code.co_name == "<module>" else frame.f_code.co_name


class Sites:
    """Numbers call stacks, and declares each in the log when it is first seen."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._folder = Path.cwd()
        self._plumbing = {"streamproof": True, "contextlib": True, "weakref": True, "runpy": True}
        # Hashing a code object is slow, so these go by its id; `_codes` keeps the ids in use.
        self._codes: list[CodeType] = []
        self._hidden: dict[int, bool] = {}
        self._sites: dict[tuple[int, int], int] = {}
        self._stacks: dict[tuple[int, ...], Stack] = {}
        self._site_ids = itertools.count()
        self._stack_ids = itertools.count()

    def hide(self, *modules: str) -> None:
        """Leaves out the frames of these modules and of those inside them."""
        self._plumbing.update(dict.fromkeys(modules, True))
        self._hidden.clear()

    def show(self, *modules: str) -> None:
        self._plumbing.update(dict.fromkeys(modules, False))
        self._hidden.clear()

    def here(self) -> Stack:
        frames: list[FrameType] = []
        key: list[int] = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and len(frames) < _DEPTH:
            code = id(frame.f_code)
            hidden = self._hidden.get(code)
            if hidden is None:
                hidden = self._classify(frame)
            if not hidden:
                frames.append(frame)
                key += (code, frame.f_lineno)
            frame = frame.f_back
        stack = self._stacks.get(tuple(key))
        if stack is None:
            stack = self._stacks[tuple(key)] = self._declare_stack(frames)
        return stack

    def _classify(self, frame: FrameType) -> bool:
        module = str(frame.f_globals.get("__name__", ""))
        while module and module not in self._plumbing:
            module = module.rpartition(".")[0]
        hidden = self._plumbing.get(module, False) or frame.f_code.co_filename.startswith("<frozen")
        self._codes.append(frame.f_code)
        self._hidden[id(frame.f_code)] = hidden
        return hidden

    def _declare_stack(self, frames: list[FrameType]) -> Stack:
        sites = [self._site(frame) for frame in frames]
        number = next(self._stack_ids)
        self._log.write("stack", number, sites)
        if not frames:
            return Stack(number, "an unknown place", None, in_timer=False)
        filename, line = frames[0].f_code.co_filename, frames[0].f_lineno
        owner = f"{os.path.basename(filename)} {frames[0].f_code.co_name}".lower()
        return Stack(
            number,
            f"{self._shorten(filename)}:{line}",
            _variable_at(filename, line),
            in_timer="timer" in owner or "timing" in owner,
        )

    def _site(self, frame: FrameType) -> int:
        filename, line = frame.f_code.co_filename, frame.f_lineno or 0
        key = (id(frame.f_code), line)
        if key not in self._sites:
            text = linecache.getline(filename, line, frame.f_globals).strip()[:_MAX_TEXT]
            place = (self._shorten(filename), line, max(line, _last_line(frame) or 0))
            self._sites[key] = next(self._site_ids)
            self._log.write("site", self._sites[key], *place, _function_name(frame), readable(text))
        return self._sites[key]

    def _shorten(self, filename: str) -> str:
        path = Path(filename)
        inside = path.is_absolute() and path.is_relative_to(self._folder)
        name = str(path.relative_to(self._folder)) if inside else filename
        with contextlib.suppress(UnicodeError):  # Python has decoded it by the locale
            name = os.fsencode(name).decode("utf-8", "surrogateescape")
        return readable(name)
