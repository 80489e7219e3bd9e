"""What the script calls its streams and blocks at each line, so that advice can use its names."""

import weakref
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from types import FrameType, ModuleType
from typing import Any, Protocol

import torch

from streamproof.log import Log, readable
from streamproof.patches import AnyFunction, Patches
from streamproof.sites import DDP_BUCKET, Site, Sites, Stack
from streamproof.statements import Statement, gpu_variables, statement_at
from streamproof.timeline import DEFAULT, HOST
from streamproof.variables import Path, Variables, is_a, items_of, spell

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
    filename: str
    cuda: dict[str, str]  # what functions of `torch.cuda` are called here
    streams: dict[Path, Hashable]  # those that were the same at every visit
    current: int | None = None  # the stream of all the work that the statement itself issues
    evaluated: list[Path] = field(default_factory=list)  # by the statement, whenever it runs
    watched: list[Path] = field(default_factory=list)  # other tensors, there at every visit so far
    holds_blocks: bool = False


@dataclass(slots=True)
class _Block:
    owner: int
    stack: Stack
    maker: str
    from_backward: bool
    is_assigned: bool = False  # to the variable of its stack, for all that is known
    label: str | None = None
    looked_for: tuple[tuple[int, int], ...] = ()  # by stream and stack


def _cuda_functions(variables: Variables) -> dict[str, str]:
    package = "torch" if variables.get(("torch",)) is torch else variables.name_of(torch)
    module = f"{package}.cuda" if package else variables.name_of(torch.cuda)
    spellings = {
        name: f"{module}.{name}" if module else variables.name_of(getattr(torch.cuda, name))
        for name in ("current_stream", "default_stream", "synchronize")
    }
    return {name: spelling for name, spelling in spellings.items() if spelling}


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

    def note_allocation(self, number: int, owner: int, stack: Stack, maker: str) -> None:
        from_backward = torch._C._current_graph_task_id() >= 0
        block = self._blocks[number] = _Block(owner, stack, maker, from_backward)
        block.is_assigned = stack.variable is not None
        if stack.label:
            self._label(number, stack.label)
        elif stack.shares_line:
            self._disown(number)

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
        gradient, fills_bucket = None, False
        for mode, number, *_range in accesses:
            block = self._blocks.get(number)
            if block is None:
                continue
            if mode == "r" and block.is_assigned and block.stack is stack and scope is not None:
                # What a statement reads is no result of it, unless it is one of an earlier visit.
                if all(chain[-1] != stack.variable for chain in scope.statement.mentions):
                    self._disown(number)
            elif mode == "r" and block.from_backward and block.label is None:
                gradient = number
            elif mode != "r" and block.label == DDP_BUCKET:
                fills_bucket = True
            if block.owner != stream and (stream, stack.id) not in block.looked_for:
                block.looked_for += ((stream, stack.id),)
                wanted.add(number)
        if fills_bucket and gradient is not None:
            self._name_accumulated(gradient)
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
            cuda = scope.cuda if one_gpu else {}
            if "current_stream" in cuda and scope.current not in (None, _SEVERAL):
                streams.append((f"{cuda['current_stream']}()", scope.current or DEFAULT))
            if "default_stream" in cuda:
                streams.append((f"{cuda['default_stream']}()", DEFAULT))
            at, sync = scope.statement, cuda.get("synchronize", "")
            handle, is_optional = (
                (at.handle.expression, at.handle.is_optional) if at.handle else (None, False)
            )
            shape = (at.first_line, at.last_line, at.block_end, at.falls_through, handle)
            on_gpu = gpu_variables(scope.filename) if scope.holds_blocks else frozenset()
            texts = (readable(spell(path)) for path in (*scope.evaluated, *scope.watched))
            values = [(text, text in on_gpu) for text in texts]
            has_torch = sync.startswith("torch.")
            self._log.write(
                "statement", site, *shape, has_torch, streams, sync, is_optional, values
            )

    def _visit(self, site: Site, frame: FrameType) -> None:
        if site.id not in self._scopes:
            self._scopes[site.id] = None  # a finalizer may come back here meanwhile
            self._scopes[site.id] = self._first_visit(frame)
        elif (scope := self._scopes[site.id]) is not None and (scope.streams or scope.watched):
            variables, key_of = Variables(frame), self._objects.stream_key
            scope.streams = {
                path: key
                for path, key in scope.streams.items()
                if key_of(variables.get(path)) == key
            }
            scope.watched = [path for path in scope.watched if variables.get(path) is not None]

    def _first_visit(self, frame: FrameType) -> _Scope | None:
        statement = statement_at(frame.f_code.co_filename, frame.f_lineno or 0)
        if statement is None:
            return None
        variables = Variables(frame)
        keys = ((path, self._objects.stream_key(value)) for path, value in variables.all())
        streams = [(p, key) for p, key in keys if key is not None and p[0] not in statement.binds]
        streams.sort(key=lambda named: len(named[0]))
        named = dict(streams[:_MAX_STREAM_NAMES])
        scope = _Scope(statement, frame.f_code.co_filename, _cuda_functions(variables), named)
        for chain in statement.mentions:
            if chain[0] in statement.binds or is_a(variables.get(chain[:1]), ModuleType):
                continue
            for path, value in items_of(chain, variables.get(chain)):
                if path == chain and not statement.branches:
                    scope.evaluated.append(path)
                elif is_a(value, torch.Tensor):
                    scope.watched.append(path)
        return scope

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
                for path, value in items_of(chain, variables.get(chain, with_grad=True)):
                    if (number := self._block_under(value)) in holders:
                        holders[number].setdefault(site.id, readable(spell(path)))
                        scope.holds_blocks = True
        running = self._sites.here().sites
        for number, found in sorted(holders.items()):
            block, label = self._blocks.get(number), None
            if block is not None and block.label is None:
                # Until its statement has ended, the variable does not hold it.
                is_early = block.stack.sites[:1] and block.stack.sites[0] in running
                if is_early or not block.is_assigned:
                    label = self._gradient_name(number) if block.from_backward else None
                    label = label or next(iter(found.values()), "").removeprefix("self.") or None
                    block.label = label
            if label or found:
                self._log.write("names", number, label, list(found.items()))

    def _label(self, number: int, label: str) -> None:
        self._blocks[number].label = label
        self._log.write("names", number, label, [])

    def _disown(self, number: int) -> None:
        """The block is not that of the variable after which it was named."""
        block = self._blocks[number]
        if block.is_assigned and block.label is None:
            block.is_assigned = False
            self._log.write("names", number, f"{block.maker.strip('_')}_result", [])

    def _name_accumulated(self, number: int) -> None:
        """DDP copies a gradient into its bucket from a hook of the parameter's own node."""
        with torch._C.DisableTorchFunction():
            parameter = getattr(torch._C._current_autograd_node(), "variable", None)
            own = self._block_under(parameter)
            is_gradient = parameter is not None and self._block_under(parameter.grad) == number
        if is_gradient and own in self._blocks and (label := self._blocks[own].label):
            self._label(number, f"{label}.grad")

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
        stack = self._sites.here()
        prefix = "" if stack.shares_line else stack.variable or ""
        self._models[prefix] = model
        self._modules.pop(prefix, None)
        with torch._C.DisableTorchFunction():
            for name, tensor in (*model.named_parameters(prefix), *model.named_buffers(prefix)):
                number = self._block_under(tensor)
                if number is not None and number in self._blocks:
                    self._label(number, readable(name))
        return result
