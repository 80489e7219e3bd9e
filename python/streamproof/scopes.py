"""What the script calls its streams and blocks at each line, so that advice can use its names."""

import weakref
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from types import FrameType
from typing import Any, Protocol

import torch

from streamproof.log import Log, readable
from streamproof.patches import AnyFunction, Patches
from streamproof.sites import Site, Sites, Stack
from streamproof.statements import Statement, statement_at
from streamproof.timeline import DEFAULT, HOST
from streamproof.variables import Path, Variables, items_of, spell

_MAX_STREAM_NAMES = 16
_SEVERAL = -1


class Objects(Protocol):
    """How a recorder knows PyTorch's objects. Asking changes nothing in the recording."""

    def stream_key(self, value: object) -> Hashable | None:
        """For a stream, which may have no number yet."""

    def stream_number(self, key: Any) -> int | None: ...

    def block_number(self, tensor: torch.Tensor) -> int | None: ...

    def uses_current_gpu_only(self) -> bool: ...


@dataclass(slots=True)
class _Scope:
    statement: Statement
    has_torch: bool
    streams: dict[Path, Hashable]  # those that were the same at every visit
    current: int | None = None  # the stream of all the work that the statement itself issues


@dataclass(slots=True)
class _Block:
    owner: int
    named: bool
    from_backward: bool
    looked_for: tuple[tuple[int, int], ...] = ()  # by stream and stack


class Scopes:
    _objects: Objects

    def __init__(self, log: Log, sites: Sites) -> None:
        self._log = log
        self._sites = sites
        self._scopes: dict[int, _Scope | None] = {}
        self._blocks: dict[int, _Block] = {}
        self._models: weakref.WeakValueDictionary[str, torch.nn.Module] = (
            weakref.WeakValueDictionary()
        )
        self._modules: dict[str, list[tuple[str, weakref.ref[torch.nn.Module]]]] = {}
        self._moving_model = False

    def install(self, patches: Patches, objects: Objects) -> None:
        self._objects = objects
        self._sites.on_visit = self._visit
        patches.wrap(torch.nn.Module, "_apply", self._move_model)

    def note_allocation(self, block: int, owner: int, named: bool) -> None:
        self._blocks[block] = _Block(owner, named, torch._C._current_graph_task_id() >= 0)

    def note_free(self, block: int) -> None:
        self._blocks.pop(block, None)

    def note_work(self, stream: int, accesses: Iterable[Any], communicates: bool) -> None:
        """A finding is of a block that a second stream touches, so only those are named."""
        stack = self._sites.here()
        scope = self._scopes.get(stack.sites[0].id) if stack.sites else None
        if scope is not None and stream != HOST:
            alike = scope.current in (None, stream) and not scope.statement.runs_backward
            scope.current = stream if alike and not communicates else _SEVERAL
        wanted = set()
        for _mode, number, *_range in accesses:
            block = self._blocks.get(number)
            if block and block.owner != stream and (stream, stack.id) not in block.looked_for:
                block.looked_for += ((stream, stack.id),)
                wanted.add(number)
        if wanted:
            with torch._C.DisableTorchFunction():
                self._name_blocks(wanted)

    def withhold(self, stack: Stack) -> None:
        """A wait that is added at a captured line would be captured too, so none is advised."""
        self._scopes.update((site.id, None) for site in stack.sites)

    def write(self) -> None:
        """At the end, when it is known which names always meant the same."""
        one_gpu = bool(self._scopes) and self._objects.uses_current_gpu_only()
        for site, scope in list(self._scopes.items()):
            if scope is None:
                continue
            numbers = ((p, self._objects.stream_number(key)) for p, key in scope.streams.items())
            streams = [(readable(spell(path)), n) for path, n in numbers if n is not None]
            has_torch = scope.has_torch and one_gpu
            if has_torch and scope.current not in (None, _SEVERAL):
                streams.append(("torch.cuda.current_stream()", scope.current or DEFAULT))
            if has_torch:
                streams.append(("torch.cuda.default_stream()", DEFAULT))
            at = scope.statement
            shape = (at.first_line, at.last_line, at.block_end, at.falls_through, at.handle)
            self._log.write("statement", site, *shape, has_torch, streams)

    def _visit(self, site: Site, frame: FrameType) -> None:
        if site.id not in self._scopes:
            self._scopes[site.id] = None  # a finalizer may come back here meanwhile
            self._scopes[site.id] = self._first_visit(frame)
        elif (scope := self._scopes[site.id]) is not None and scope.streams:
            variables, key_of = Variables(frame), self._objects.stream_key
            scope.streams = {
                path: key
                for path, key in scope.streams.items()
                if key_of(variables.get(path)) == key
            }

    def _first_visit(self, frame: FrameType) -> _Scope | None:
        statement = statement_at(frame.f_code.co_filename, frame.f_lineno or 0)
        if statement is None:
            return None
        variables = Variables(frame)
        keys = ((path, self._objects.stream_key(value)) for path, value in variables.all())
        streams = [(p, key) for p, key in keys if key is not None and p[0] not in statement.binds]
        streams.sort(key=lambda named: len(named[0]))
        has_torch = variables.get(("torch",)) is torch
        return _Scope(statement, has_torch, dict(streams[:_MAX_STREAM_NAMES]))

    def _block_under(self, value: Any) -> int | None:
        if type(value) not in (torch.Tensor, torch.nn.Parameter):
            return None
        return self._objects.block_number(value) if torch._C._has_storage(value) else None

    def _name_blocks(self, wanted: set[int]) -> None:
        holders: dict[int, dict[int, str]] = {number: {} for number in wanted}
        for site, frame in self._sites.shown_frames():
            scope = self._scopes.get(site.id)
            if scope is None:
                continue
            variables = Variables(frame)
            for chain in scope.statement.mentions:
                if chain[0] in scope.statement.binds:
                    continue
                for path, value in items_of(chain, variables.get(chain)):
                    if (number := self._block_under(value)) in holders:
                        holders[number].setdefault(site.id, readable(spell(path)))
        for number, found in sorted(holders.items()):
            block, label = self._blocks.get(number), None
            if block is not None and not block.named:
                label = self._gradient_name(number) if block.from_backward else None
                label = label or next(iter(found.values()), "").removeprefix("self.") or None
                block.named = label is not None
            if label or found:
                self._log.write("names", number, label, list(found.items()))

    def _gradient_name(self, number: int) -> str | None:
        for prefix, model in list(self._models.items()):
            if prefix not in self._modules:  # a walk through a large model takes long
                modules = model.named_modules(prefix=prefix)
                self._modules[prefix] = [(name, weakref.ref(module)) for name, module in modules]
            for path, module in self._modules[prefix]:
                for name, parameter in getattr(module(), "_parameters", {}).items():
                    is_leaf = parameter is not None and parameter.is_leaf
                    if is_leaf and self._block_under(parameter.grad) == number:
                        return readable(f"{path}.{name}.grad".lstrip("."))
        return None

    def _move_model(self, apply: AnyFunction, model: Any, *args: Any, **kwargs: Any) -> Any:
        """`Module.cuda()` and `to()` give each parameter a block that no variable names."""
        if self._moving_model:
            return apply(model, *args, **kwargs)
        self._moving_model = True
        try:
            result = apply(model, *args, **kwargs)
        finally:
            self._moving_model = False
        prefix = self._sites.here().variable or ""
        self._models[prefix] = model
        self._modules.pop(prefix, None)
        with torch._C.DisableTorchFunction():
            for name, tensor in (*model.named_parameters(prefix), *model.named_buffers(prefix)):
                number = self._block_under(tensor)
                if number is not None and number in self._blocks:
                    self._blocks[number].named = True
                    self._log.write("names", number, readable(name), [])
        return result
