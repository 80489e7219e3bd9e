"""Keeps the work tree's code out of the run that `gate --base` records in a checkout of the base.

An editable install leads to the work tree from anywhere. Both runs would then have the change, and
its races would pass as old ones.
"""

import functools
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from streamproof.patches import AnyFunction, Patches

_RECORDER = os.path.dirname(os.path.realpath(__file__))


def _move(path: str, source: str, target: str) -> str:
    return target + path[len(source) :] if f"{path}/".startswith(f"{source}/") else path


@functools.cache
def _trees() -> tuple[str, str]:
    """The work tree and the base. Both are empty in any other run."""
    return os.getenv("STREAMPROOF_WORK_TREE", ""), os.getenv("STREAMPROOF_BASE_TREE", "")


def in_work_tree(path: str) -> str:
    """The name that a file has in both recordings."""
    work, base = _trees()
    return _move(path, base, work)


@functools.cache
def _at_base(path: str) -> str:
    """The same path unless it is the work tree's own. The base has links to the ignored files."""
    work, base = _trees()
    real = os.path.realpath(path)
    if f"{real}/".startswith((f"{base}/", f"{_RECORDER}/")):
        return path
    moved = _move(real, work, base)
    return path if os.path.realpath(moved) == real else moved


def _require_base(path: str) -> None:
    if _at_base(os.path.abspath(path)) != os.path.abspath(path):
        print(
            f"streamproof: error: the base would run the work tree's {os.path.abspath(path)}\n"
            "  help: name it by a relative path, or from `__file__`",
            file=sys.stderr,
            flush=True,
        )
        os._exit(1)  # the script must not catch it


class _BaseFinder(importlib.abc.MetaPathFinder):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        sys.path[:] = [_at_base(e) if os.path.isabs(e) else e for e in sys.path]
        path = path and [_at_base(entry) for entry in path]
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (
            one.find_spec(fullname, path, target) for one in later if hasattr(one, "find_spec")
        )
        spec = next(filter(None, found), None)
        if spec is None or spec.origin is None or not spec.has_location:
            return spec
        origin = _at_base(spec.origin)
        if origin == spec.origin:
            return spec
        if not os.path.exists(origin):
            raise ModuleNotFoundError(f"the base has no module named {fullname!r}", name=fullname)
        return importlib.util.spec_from_file_location(fullname, origin)


def _load_from_base(get_code: AnyFunction, loader: Any, name: str) -> Any:
    _require_base(loader.path)
    return get_code(loader, name)


def import_from_base() -> None:
    """Imports are led to the base. A file that is run by its path cannot be, and is refused."""
    if not any(_trees()):
        return
    if os.path.isfile(sys.argv[0]):
        _require_base(sys.argv[0])
    sys.meta_path.insert(0, _BaseFinder())
    Patches().wrap(importlib.machinery.SourceFileLoader, "get_code", _load_from_base)
