"""Replaces attributes of other modules, and puts them back."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

_MISSING = object()

AnyFunction = Callable[..., Any]

# As `id`, which runs every audit hook; packages such as filelock have one in Python.
identity: Callable[[object], int] = object.__hash__


class Patches:
    def __init__(self) -> None:
        self._undo = contextlib.ExitStack()

    def set(self, owner: object, name: str, value: object) -> None:
        before = vars(owner).get(name, _MISSING)
        setattr(owner, name, value)
        if before is _MISSING:
            self.on_undo(lambda: delattr(owner, name))
        else:
            self.on_undo(lambda: setattr(owner, name, before))

    def wrap(self, owner: object, name: str, around: AnyFunction) -> None:
        """Calls go to `around(original, ...)`. A name that this release lacks is passed over."""
        original = getattr(owner, name, None)
        if original is None:
            return

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            # A module that is imported meanwhile may keep the wrapper for good.
            if _installed:
                return around(original, *args, **kwargs)
            return original(*args, **kwargs)

        self.set(owner, name, wrapper)

    def on_undo(self, action: Callable[[], None]) -> None:
        self._undo.callback(action)
        _installed.add(self)

    def undo(self) -> None:
        _installed.discard(self)
        self._undo.close()


_installed: set[Patches] = set()


def returning(value: object) -> AnyFunction:
    """A function that takes anything, and returns `value`."""
    return lambda *_args, **_kwargs: value
