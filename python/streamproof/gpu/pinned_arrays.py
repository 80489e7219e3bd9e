"""NumPy arrays over pinned memory that log the exact bytes of their common operations.

What they leave out, and any plain array that is made from one, is still seen by the page guards.
"""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy
import torch

from streamproof.dispatch import unrecorded

_BASIC_INDICES = (int, numpy.integer, slice, type(None), type(...))


def _plain(value: Any) -> Any:
    return value.view(numpy.ndarray) if isinstance(value, PinnedArray) else value


def _selected(array: "PinnedArray", key: Any) -> Any:
    """As a view, or None where the key takes a copy."""
    keys = key if isinstance(key, tuple) else (key,)
    if not all(isinstance(each, _BASIC_INDICES) and type(each) is not bool for each in keys):
        return None
    return _plain(array)[keys if any(each is ... for each in keys) else (*keys, ...)]


class PinnedArray(numpy.ndarray):
    run_on_host: ClassVar[Callable[..., Any]]  # set by HostWork

    def _run(self, name: str, uses: Iterable[tuple[str, Any]], work: Callable[[], Any]) -> Any:
        arrays = [(mode, _plain(each)) for mode, each in uses if isinstance(each, numpy.ndarray)]
        if not all(array.flags.writeable for _, array in arrays):  # PyTorch would warn
            return work()
        try:
            with unrecorded():
                operands = [(mode, torch.from_numpy(array)) for mode, array in arrays]
        except (TypeError, ValueError):  # a type or a stride that no tensor can have
            return work()
        return PinnedArray.run_on_host(name, operands, work)

    def __getitem__(self, key: Any) -> Any:
        view = _selected(self, key)
        if view is None or view.ndim > 0:
            return super().__getitem__(key)
        return self._run("read", [("r", view)], lambda: _plain(self)[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        view = _selected(self, key)
        if view is None:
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
        result = work() if is_partial else self._run(ufunc.__name__, uses, work)
        return outputs[0] if len(outputs) == 1 else result

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is not numpy.copyto or len(args) != 2 or "where" in options:
            return super().__array_function__(function, types, args, options)
        uses = zip("wr", args, strict=True)
        return self._run("copyto", uses, lambda: function(*map(_plain, args), **options))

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


for _name, _mode in {"fill": "w", "copy": "r", "tolist": "r", "tobytes": "r"}.items():
    setattr(PinnedArray, _name, _logged(_name, _mode))
