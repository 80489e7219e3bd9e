"""NumPy arrays over pinned memory that log the exact bytes of their common operations.

What they leave out, and any plain array that is made from one, is still seen by the page guards.
"""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy
import torch

from streamproof.dispatch import unrecorded

_WRITABLE = 1  # PyBUF_WRITABLE
_BASIC_INDICES = (int, numpy.integer, slice, type(None), type(...))


def _plain(value: Any) -> Any:
    return value.view(numpy.ndarray) if isinstance(value, PinnedArray) else value


def _selected(array: "PinnedArray", key: Any) -> Any:
    """As a view, or None where the key takes a copy."""
    keys = key if isinstance(key, tuple) else (key,)
    if not all(isinstance(each, _BASIC_INDICES) and type(each) is not bool for each in keys):
        return None
    return _plain(array)[keys if any(each is ... for each in keys) else (*keys, ...)]


def _tensor(array: Any) -> torch.Tensor | None:
    """None for a type or a stride that no tensor can have."""
    with contextlib.suppress(TypeError, ValueError), unrecorded():
        return torch.from_numpy(_plain(array)) if array.flags.writeable else None
    return None


class PinnedArray(numpy.ndarray):
    log: ClassVar[Callable[..., Any]]  # RawAccess sets these two
    note_unseen: ClassVar[Callable[..., None]]

    def _run(self, name: str, uses: Iterable[tuple[str, Any]], work: Callable[[], Any]) -> Any:
        operands = [(mode, _tensor(each)) for mode, each in uses if isinstance(each, numpy.ndarray)]
        if any(tensor is None for _, tensor in operands):
            self._note_unseen()
            return work()
        return PinnedArray.log(name, operands, work)

    def _note_unseen(self) -> None:
        owner: Any = self
        while isinstance(owner, numpy.ndarray):
            owner = owner.base
        if isinstance(owner, torch.Tensor):
            PinnedArray.note_unseen([owner])

    def __buffer__(self, flags: int) -> memoryview:
        """As files take it. Python calls this from 3.12 on."""
        use = ("w" if flags & _WRITABLE else "r", self)
        view: memoryview = self._run("buffer", [use], lambda: _plain(self).__buffer__(flags))
        return view

    def __getitem__(self, key: Any) -> Any:
        view = _selected(self, key)
        if view is None:
            self._note_unseen()
        if view is None or view.ndim > 0:
            return super().__getitem__(key)
        return self._run("read", [("r", view)], lambda: _plain(self)[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        view = _selected(self, key)
        if view is None:
            self._note_unseen()
            super().__setitem__(key, value)
            return
        uses = [("w", view), ("r", value)]
        self._run("write", uses, lambda: _plain(self).__setitem__(key, _plain(value)))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        outputs = options.pop("out", ())
        if outputs:
            options["out"] = tuple(map(_plain, outputs))
        options = {name: _plain(value) for name, value in options.items()}

        def work() -> Any:
            return getattr(ufunc, method)(*map(_plain, inputs), **options)

        uses = [*(("r", each) for each in inputs), *(("w", each) for each in outputs)]
        is_partial = method in ("at", "reduceat") or options.get("where", True) is not True
        if is_partial:
            self._note_unseen()
        result = work() if is_partial else self._run(ufunc.__name__, uses, work)
        return outputs[0] if len(outputs) == 1 else result

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        def work() -> Any:
            plain = {name: _plain(value) for name, value in options.items()}
            return function(*map(_plain, args), **plain)

        if function is numpy.copyto and len(args) == 2 and "where" not in options:
            return self._run("copyto", zip("wr", args, strict=True), work)
        if options.get("out") is self and "where" not in options:
            self._run(function.__name__, [*(("r", each) for each in args), ("w", self)], work)
            return self
        self._note_unseen()
        return super().__array_function__(function, types, args, options)

    def __repr__(self) -> str:
        return str(self._run("read", [("r", self)], _plain(self).__repr__))

    def __str__(self) -> str:
        return str(self._run("read", [("r", self)], _plain(self).__str__))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _plain(self).__reduce_ex__(protocol)


def _logged(name: str, mode: str) -> Callable[..., Any]:
    def method(self: PinnedArray, *args: Any, **options: Any) -> Any:
        plain = getattr(_plain(self), name)
        return self._run(name, [(mode, self)], lambda: plain(*args, **options))

    return method


for _mode, _names in (
    ("r", "copy flatten astype tolist tobytes tofile argmax argmin argsort nonzero"),
    ("w", "fill"),
    ("u", "sort partition"),
):
    for _name in _names.split():
        setattr(PinnedArray, _name, _logged(_name, _mode))
