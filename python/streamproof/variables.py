"""Reads a frame's variables without running the script's code, and without keeping their values."""

import inspect
from collections.abc import Iterator, Mapping
from types import FrameType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

import torch

# A variable, then attributes, and keys in a tuple of one: `("self", "streams", (0,))`.
Path = tuple[Any, ...]

_MAX_ITEMS = 16
_CONTAINERS = (list, tuple, dict)
_NO_OBJECTS = (ModuleType, FunctionType, type, str, int, float, type(None))


def is_a(value: object, kinds: type | tuple[type, ...]) -> bool:
    """`isinstance` would ask a proxy for its `__class__`."""
    return issubclass(type(value), kinds)


def spell(path: Path) -> str:
    steps = (f".{step}" if isinstance(step, str) else f"[{step[0]!r}]" for step in path[1:])
    return str(path[0]) + "".join(steps)


def items_of(path: Path, value: Any) -> Iterator[tuple[Path, object]]:
    """The value, and what it holds if it is a small list, tuple or dict."""
    yield path, value
    if type(value) in _CONTAINERS and len(value) <= _MAX_ITEMS:
        for key, item in list(value.items() if type(value) is dict else enumerate(value)):
            if type(key) in (str, int):
                yield (*path, (key,)), item


def _attributes(value: object) -> Mapping[str, Any]:
    """A class may compute its `__dict__` in Python, which is not run."""
    if is_a(value, _NO_OBJECTS):
        return {}
    getters = (vars(base)["__dict__"] for base in type(value).__mro__ if "__dict__" in vars(base))
    getter: Any = next(getters, None)
    if not is_a(getter, (GetSetDescriptorType, MemberDescriptorType)):
        return {}
    try:
        found = getter.__get__(value)
    except Exception:  # an extension's proxy may raise anything, and the job must go on
        return {}
    return found if isinstance(found, dict) else {}


def _follow(value: Any, step: Any) -> object:
    if not isinstance(step, str):
        if type(value) is dict:
            return value.get(step[0])
        fits = type(value) in (list, tuple) and type(step[0]) is int and step[0] < len(value)
        return value[step[0]] if fits else None
    attributes = _attributes(value)
    if step not in attributes and is_a(value, torch.nn.Module):
        tables = (attributes.get(name, {}) for name in ("_parameters", "_buffers", "_modules"))
        attributes = next((t for t in tables if isinstance(t, dict) and step in t), {})
    return attributes.get(step)


class Variables:
    def __init__(self, frame: FrameType) -> None:
        code = frame.f_code
        self._globals = frame.f_globals
        self._own = (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
        self._locals: Mapping[str, Any] = {}
        if not code.co_flags & inspect.CO_OPTIMIZED:
            self._own, self._locals = (), frame.f_locals
        elif "locals" not in code.co_names and "vars" not in code.co_names:
            self._locals = frame.f_locals
            # Before Python 3.13 this is a copy that the frame keeps, and that would delay a free.
            if isinstance(copy := self._locals, dict):
                self._locals = dict(copy)
                copy.clear()

    def get(self, path: Path, *, with_grad: bool = False) -> object:
        """None if there is no such thing.

        Ask for no `grad` during a free: `p.grad = None` frees it before it lets go of it.
        """
        name = path[0]
        is_local = name in self._own or name in self._locals
        value = (self._locals if is_local else self._globals).get(name)
        for step in path[1:]:
            if with_grad and step == "grad" and type(value) is torch.nn.Parameter:
                value = value.grad if value.is_leaf else None
            else:
                value = _follow(value, step)
        return value

    def name_of(self, value: object) -> str | None:
        names = (n for n, each in (*self._locals.items(), *self._globals.items()) if each is value)
        return next((n for n in names if type(n) is str and self.get((n,)) is value), None)

    def all(self) -> Iterator[tuple[Path, object]]:
        """Each variable and each of their attributes, with the items of those."""
        for name in dict.fromkeys([*self._locals, *self._globals]):
            if type(name) is not str or not name.isidentifier() or name.startswith("__"):
                continue
            value = self.get((name,))
            yield from items_of((name,), value)
            for attribute, inner in list(_attributes(value).items()):
                if type(attribute) is str and attribute.isidentifier():
                    yield from items_of((name, attribute), inner)
