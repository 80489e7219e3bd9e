"""Runs each backward node on its forward's stream, with the waits that CUDA's engine adds.

The CPU engine knows no streams. It does say which node it is running, so the stream is chosen
whenever an operator or a hook asks for the current one.
"""

import bisect
import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.autograd.graph import Node
from torch.utils.weak import WeakIdKeyDictionary

from streamproof.cpu.current_stream import CurrentStream
from streamproof.cpu.memory import Memory
from streamproof.patches import AnyFunction
from streamproof.timeline import DEFAULT, Event, Timeline

_MAX_SWITCHES = 1 << 16


def _is_accumulator(node: Node) -> bool:
    return hasattr(node, "variable") and not node.next_functions


def _consumers(node: Node) -> list[Node]:
    return [consumer for consumer, _ in node.next_functions if consumer is not None]


def _walk(roots: Iterable[Node]) -> list[Node]:
    nodes = list(dict.fromkeys(roots))
    seen = set(nodes)
    for node in nodes:
        for consumer in _consumers(node):
            if consumer not in seen:
                seen.add(consumer)
                nodes.append(consumer)
    return nodes


class _Backward:
    """One run of the engine over a graph that is not all on the caller's stream."""

    def __init__(
        self, timeline: Timeline, current: CurrentStream, memory: Memory, streams: dict[Node, int]
    ) -> None:
        self._timeline = timeline
        self._current = current
        self._memory = memory
        self._streams = streams
        self._caller = current.id
        self._node: Node | None = None
        self._inputs: dict[Node, list[Event]] = {}  # what a node has yet to wait for
        self._filled: set[tuple[Node, int]] = set()
        self._sums: list[Node] = []  # whose gradients the engine is about to add up
        self._leaf_streams: set[int] = set()
        self._switching = False
        self._hooks: list[Any] = []

    def attach(self, roots: Iterable[Node]) -> None:
        for node in self._streams:
            self._hooks.append(node.register_prehook(lambda _gradients: self.follow()))
            self._hooks.append(node.register_hook(functools.partial(self._hand_on, node)))
        for root in roots:
            if self._streams[root] != self._caller:
                self._inputs[root] = [self._timeline.record(self._caller, "implicit")]

    def detach(self) -> None:
        self._enter(None)
        for hook in self._hooks:
            hook.remove()

    def follow(self) -> None:
        if self._switching:
            return
        running = torch._C._current_autograd_node()
        node = running if running in self._streams else None  # the final callbacks have none
        if node is not self._node:
            self._enter(node)

    def before_add(self) -> None:
        """A second gradient for one input is added to the first on the consumer's stream."""
        self.follow()
        if self._sums:
            self._await_inputs(self._sums.pop(0))

    def _enter(self, node: Node | None) -> None:
        self._node = node
        self._sums.clear()
        if node is None:
            self._use(self._caller)
            for stream in sorted(self._leaf_streams - {self._caller}):
                self._timeline.wait_stream(self._caller, stream, "implicit")
            self._leaf_streams.clear()
            return
        self._await_inputs(node)
        if not self._passes_on(node):
            self._leaf_streams.add(self._streams[node])

    def _passes_on(self, node: Node) -> bool:
        # `torch.autograd.grad` stops short of the accumulators, and its results count as leaves.
        consumers = _consumers(node)
        return bool(consumers) and all(_will_run(consumer) for consumer in consumers)

    def _await_inputs(self, node: Node) -> None:
        self._use(self._streams[node])
        for event in self._inputs.pop(node, ()):
            self._timeline.wait_event(self._streams[node], event, "implicit")

    def _use(self, stream: int) -> None:
        self._switching = True
        self._current.switch(stream)
        self._switching = False

    def _hand_on(self, node: Node, gradients: Sequence[torch.Tensor | None], _given: Any) -> None:
        self.follow()
        self._use(self._streams[node])  # a hook may have left another one current
        stream = self._streams[node]
        for gradient, (consumer, slot) in zip(gradients, node.next_functions, strict=False):
            if gradient is None or consumer is None:
                continue
            if (consumer, slot) in self._filled:
                self._sums.append(consumer)
            self._filled.add((consumer, slot))
            if self._streams[consumer] != stream:
                event = self._timeline.record(stream, "implicit")
                self._inputs.setdefault(consumer, []).append(event)
                if (block := self._memory.find(gradient)) is not None:
                    self._memory.record_stream(block, self._streams[consumer], "implicit")


def _will_run(node: Node) -> bool:
    try:
        return bool(torch._C._will_engine_execute_node(node))
    except RuntimeError:  # it refuses to answer for a leaf whose gradient is only captured
        return False


class Autograd:
    def __init__(self, timeline: Timeline, current: CurrentStream, memory: Memory) -> None:
        self._timeline = timeline
        self._current = current
        self._memory = memory
        # From which sequence number on each stream was the current one.
        self._switches = [(0, DEFAULT)]
        self._kept_accumulators = WeakIdKeyDictionary()
        self._backward: _Backward | None = None
        current.on_switch = self._note_switch

    def note_alias(self, leaf: torch.Tensor) -> None:
        """`p.expand_as(p)` and `p.view_as(p)` are how code makes an accumulator, to keep it."""
        self._kept_accumulators.setdefault(leaf, self._current.id)

    def note_add(self) -> None:
        if self._backward is not None:
            self._backward.before_add()

    def run_backward(self, run: AnyFunction, outputs: Sequence[Any], *args: Any, **kw: Any) -> Any:
        one_stream = len(self._switches) == 1 and self._backward is None
        if one_stream and self._current.id == DEFAULT:
            return run(outputs, *args, **kw)
        roots = [root for root in map(_root, outputs) if root is not None]
        backward = _Backward(
            self._timeline, self._current, self._memory, self._streams_of(_walk(roots))
        )
        backward.attach(roots)
        outer, self._backward = self._backward, backward
        self._current.before_use = backward.follow
        try:
            return run(outputs, *args, **kw)
        finally:
            backward.detach()
            self._backward = outer
            self._current.before_use = outer.follow if outer else None

    def _note_switch(self, stream: int) -> None:
        number = torch.autograd._get_sequence_nr()
        if len(self._switches) > 1 and self._switches[-1][0] == number:
            self._switches.pop()  # no node was made on that stream
        if self._switches[-1][1] != stream:
            self._switches.append((number, stream))
        if len(self._switches) > _MAX_SWITCHES:
            self._switches[: _MAX_SWITCHES // 2] = [(0, DEFAULT)]

    def _streams_of(self, nodes: list[Node]) -> dict[Node, int]:
        streams: dict[Node, int] = {}
        made = sorted((n for n in nodes if not _is_accumulator(n)), key=lambda n: n._sequence_nr())
        for node in made:
            at = bisect.bisect(self._switches, (node._sequence_nr(), math.inf)) - 1
            streams[node] = self._switches[at][1]
            for consumer in filter(_is_accumulator, _consumers(node)):
                streams[consumer] = self._accumulator_stream(consumer, streams[node])
        for node in filter(_is_accumulator, nodes):
            streams[node] = self._accumulator_stream(node, self._current.id)
        return streams

    def _accumulator_stream(self, node: Any, first_use: int) -> int:
        """An accumulator keeps the stream that it was made on for as long as it lives."""
        stream = self._kept_accumulators.get(node.variable, first_use)
        return int(node.metadata.setdefault("streamproof.stream", stream))


def _root(output: Any) -> Node | None:
    if not isinstance(output, torch.Tensor):
        return output.node  # type: ignore[no-any-return]  # a GradientEdge
    if output.grad_fn is not None or not output.requires_grad:
        return output.grad_fn
    return torch.autograd.graph.get_gradient_edge(output).node
