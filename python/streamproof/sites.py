"""Python call sites: where a call comes from, and what the code there calls its result."""

import contextlib
import enum
import functools
import itertools
import linecache
import os
import re
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType

from streamproof.base_tree import in_work_tree
from streamproof.log import Log, readable

_DEPTH = 4
_MAX_TEXT = 400
_MAX_STATEMENT_LINES = 6

_TARGET = re.compile(r"\s*(?:\w+\.)*(\w+)\s*(?:\[.*\])?\s*(?::[^=]+)?=(?!=)")
_APPEND = re.compile(r"\s*(?:\w+\.)*(\w+)(?:\[.*\])?\.append\(")
_ORDERING = re.compile(r"wait|record|sync|query|block_current")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class _Code(enum.Enum):
    PLUMBING = enum.auto()  # left out of every stack
    LIBRARY = enum.auto()
    USER = enum.auto()


@dataclass(frozen=True)
class Stack:
    id: int
    place: str  # `train.py:12`, for a caveat
    variable: str | None  # what the innermost statement assigns to
    in_timer: bool
    names_ordering: bool  # the innermost statement itself says `wait`, `record` or the like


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


@functools.cache
def _holds_installed_packages(folder: Path) -> bool:
    return next(folder.glob("*.dist-info"), None) is not None


def _is_installed(module: str, filename: str) -> bool:
    path = Path(filename)
    depth = module.count(".") + (path.name == "__init__.py")
    if module == "__main__" or depth >= len(path.parents):
        return False
    return _holds_installed_packages(path.parents[depth])


def _is_standard(module: str, filename: str) -> bool:
    by_name = module.partition(".")[0] in sys.stdlib_module_names
    return filename.startswith("<frozen") or (by_name and filename.startswith(_STANDARD_LIBRARY))


class Sites:
    """Numbers call stacks, and declares each in the log when it is first seen."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._folder = Path(in_work_tree(os.getcwd()))
        self._plumbing = dict.fromkeys(("streamproof", "typing_extensions", "wrapt"), True)
        # Hashing a code object is slow, so these go by its id; `_codes` keeps the ids in use.
        self._codes: list[CodeType] = []
        self._kinds: dict[int, _Code] = {}
        self._sites: dict[tuple[int, int], int] = {}
        self._stacks: dict[tuple[int, ...], Stack] = {}
        self._site_ids = itertools.count()
        self._stack_ids = itertools.count()

    def hide(self, *modules: str) -> None:
        """Leaves out the frames of these modules and of those inside them."""
        self._plumbing.update(dict.fromkeys(modules, True))
        self._kinds.clear()

    def show(self, *modules: str) -> None:
        self._plumbing.update(dict.fromkeys(modules, False))
        self._kinds.clear()

    def here(self) -> Stack:
        """The innermost frames, and the user's own innermost one if it is not among them."""
        frames: list[FrameType] = []
        key: list[int] = []
        reached_user = False
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            code = id(frame.f_code)
            kind = self._kinds.get(code) or self._classify(frame)
            if kind is not _Code.PLUMBING and (kind is _Code.USER or len(frames) < _DEPTH):
                frames.append(frame)
                key += (code, frame.f_lineno)
                reached_user = reached_user or kind is _Code.USER
                if reached_user and len(frames) >= _DEPTH:
                    break
            frame = frame.f_back
        stack = self._stacks.get(tuple(key))
        if stack is None:
            stack = self._stacks[tuple(key)] = self._declare_stack(frames)
        return stack

    def _classify(self, frame: FrameType) -> _Code:
        module, filename = str(frame.f_globals.get("__name__", "")), frame.f_code.co_filename
        package = module
        while package and package not in self._plumbing:
            package = package.rpartition(".")[0]
        if self._plumbing.get(package, False) or _is_standard(module, filename):
            kind = _Code.PLUMBING
        else:
            kind = _Code.LIBRARY if package or _is_installed(module, filename) else _Code.USER
        self._codes.append(frame.f_code)
        self._kinds[id(frame.f_code)] = kind
        return kind

    def _declare_stack(self, frames: list[FrameType]) -> Stack:
        sites = [self._site(frame) for frame in frames]
        number = next(self._stack_ids)
        self._log.write("stack", number, sites)
        if not frames:
            return Stack(number, "an unknown place", None, in_timer=False, names_ordering=False)
        filename, line = frames[0].f_code.co_filename, frames[0].f_lineno or 0
        owner = f"{os.path.basename(filename)} {frames[0].f_code.co_name}".lower()
        text = linecache.getline(filename, line).partition("#")[0]
        return Stack(
            number,
            f"{self._shorten(filename)}:{line}",
            _variable_at(filename, line),
            in_timer="timer" in owner or "timing" in owner,
            names_ordering=not text or bool(_ORDERING.search(text.replace("async", ""))),
        )

    def _site(self, frame: FrameType) -> int:
        filename, line = frame.f_code.co_filename, frame.f_lineno or 0
        key = (id(frame.f_code), line)
        if key not in self._sites:
            text = linecache.getline(filename, line, frame.f_globals).strip()[:_MAX_TEXT]
            place = (self._shorten(filename), line, max(line, _last_line(frame) or 0))
            number = next(self._site_ids)
            self._log.write("site", number, *place, _function_name(frame), readable(text))
            self._sites[key] = number
        return self._sites[key]

    def _shorten(self, filename: str) -> str:
        filename = in_work_tree(filename)
        path = Path(filename)
        inside = path.is_absolute() and path.is_relative_to(self._folder)
        name = str(path.relative_to(self._folder)) if inside else filename
        with contextlib.suppress(UnicodeError):  # Python has decoded it by the locale
            name = os.fsencode(name).decode("utf-8", "surrogateescape")
        return readable(name)
