"""The private pools of CUDA graphs, whose memory stays the graph's after its tensors have gone.

A block that a capture both makes and frees is a new block in each replay, so the checker's rule for
reuse holds within a graph, and between the graphs of a pool. Any other block of a pool is kept:
it is never freed, and a replay that lies over its bytes writes it.
"""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

from streamproof.gpu.captures import Capture, Captures
from streamproof.gpu.memory import Block, Memory
from streamproof.patches import AnyFunction
from streamproof.recording import Recording
from streamproof.sites import Stack
from streamproof.timeline import Access

Span = tuple[int, int]


class _Change(NamedTuple):
    """An allocation or a free during a capture."""

    block: Block
    stack: Stack
    is_free: bool
    before_node: int


class _Spans:
    """A set of addresses."""

    def __init__(self, spans: Iterable[Span]) -> None:
        ordered = sorted(spans)
        self._begins = [begin for begin, _ in ordered]
        self._ends = list(itertools.accumulate((end for _, end in ordered), max))

    def overlaps(self, block: Block) -> bool:
        count = bisect.bisect_left(self._begins, block.address + block.size)
        return count > 0 and self._ends[count - 1] > block.address


class _Segments:
    """The allocator's, as they are now."""

    def __init__(self) -> None:
        self._all = sorted(torch.cuda.memory_snapshot(), key=lambda segment: segment["address"])

    def pool_of(self, block: Block) -> tuple[int, ...] | None:
        count = bisect.bisect(self._all, block.address, key=lambda segment: segment["address"])
        for segment in self._all[count - 1 : count]:
            if block.address < segment["address"] + segment["total_size"]:
                return tuple(segment["segment_pool_id"])
        return None

    def held_back(self) -> set[int]:
        """In a capture the allocator does not hand out again what `record_stream` has marked."""
        parts = (part for segment in self._all for part in segment["blocks"])
        return {part["address"] for part in parts if part["state"] == "active_pending_free"}


class GraphMemory:
    def __init__(
        self,
        recording: Recording,
        memory: Memory,
        capture: Capture,
        changes: list[_Change],
        owners: dict[Block, int],
    ) -> None:
        self._recording = recording
        self._memory = memory
        self._owners = owners
        self._changes: defaultdict[int, list[_Change]] = defaultdict(list)
        for change in changes:
            self._changes[change.before_node].append(change)
        self._last = len(capture.nodes)
        uses = [(at, use) for at, node in enumerate(capture.nodes) for use in node.uses]
        self._written = {use.block for _, use in uses if use.mode != "r"}
        in_pool = (block for block in self._written if block.is_kept or block in owners)
        self._covered = _Spans((block.address, block.address + block.size) for block in in_pool)
        # A kept block may take freed memory too. A new block stands for it until its first use.
        self._stand_ins: dict[Block, int] = {}
        self._first_used: defaultdict[int, list[Block]] = defaultdict(list)
        for block, at in {use.block: at for at, use in reversed(uses)}.items():
            if block.is_kept and block in owners:
                self._first_used[at].append(block)

    def before_node(self, index: int, stream: int) -> None:
        self._log_changes(index)
        for block in self._first_used.get(index, ()):
            access = ("w", self._stand_ins[block], 0, block.size)
            self._recording.timeline.work("write", stream, [access])

    def after_replay(self, stream: int) -> None:
        self._log_changes(self._last)
        others = (block for block in self._memory.all_blocks() if block not in self._written)
        beneath: list[Access] = [
            ("w", block.id, 0, block.size) for block in others if self._covered.overlaps(block)
        ]
        if beneath:
            self._recording.timeline.work("replay", stream, beneath)
        for owner in sorted(set(self._owners.values())):  # or each free would be an `early-free`
            self._recording.timeline.wait_stream(owner, stream, "implicit")

    def _log_changes(self, index: int) -> None:
        for block, stack, is_free, _ in self._changes.get(index, ()):
            if is_free:
                self._recording.timeline.hosts.write("free", stack, block.id)
            elif block.is_kept:
                self._stand_ins[block] = self._memory.declare(block, stack, self._owners[block])
            else:
                block.id = self._memory.declare(block, stack, self._owners[block])


class Pools:
    def __init__(self, recording: Recording, memory: Memory, captures: Captures) -> None:
        self._recording = recording
        self._memory = memory
        self._captures = captures
        self._changes: defaultdict[Capture, list[_Change]] = defaultdict(list)
        self._owners: dict[tuple[object, int], int] = {}  # by pool, and the stream that allocates
        memory.on_change = self._note_change

    def begin_capture(
        self, begin: AnyFunction, graph: object, pool: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        """What lies in the pool already is kept too, as are the inputs of Inductor's graphs."""
        if pool is not None:
            self._memory.catch_up()
            segments, shared = _Segments(), tuple(getattr(pool, "id", pool))
            for block in self._memory.all_blocks():
                block.is_kept |= segments.pool_of(block) == shared
        begin(graph, pool, *args, **kwargs)

    def of_graph(self, capture: Capture) -> GraphMemory:
        changes = self._changes.pop(capture, [])
        made = {change.block for change in changes if not change.is_free}
        segments = _Segments()
        held = segments.held_back()
        latest = {change.block.address: change.block for change in changes}
        frees = [change for change in changes if change.is_free and change.block in made]
        late = {
            change.block: change._replace(before_node=len(capture.nodes))
            for change in frees
            if change.block.is_marked
            or (change.block.address in held and latest[change.block.address] is change.block)
        }
        for block in made - {free.block for free in frees}:
            block.is_kept = True
        owners = {
            block: self._owner(segments.pool_of(block), block.stream)
            for block in sorted(made, key=lambda block: block.id)
        }
        own = [c for c in changes if c.block in made and not (c.is_free and c.block in late)]
        return GraphMemory(self._recording, self._memory, capture, [*own, *late.values()], owners)

    def _owner(self, pool: object, stream: int) -> int:
        """A stream with no work, since pools share no memory whoever has allocated from them."""
        if (pool, stream) not in self._owners:
            timeline = self._recording.timeline
            self._owners[pool, stream] = timeline.new_stream("graph.pool", timeline.gpu_of(stream))
        return self._owners[pool, stream]

    def _note_change(self, block: Block, stack: Stack, is_free: bool) -> None:
        capture = self._captures.of(block.stream)
        if capture is not None:
            self._changes[capture].append(_Change(block, stack, is_free, len(capture.nodes)))
