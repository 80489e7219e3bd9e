"""The capture of CUDA graphs: what a capturing stream is given is kept, and does not run."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streamproof import native
from streamproof.recording import Recording
from streamproof.sites import Stack
from streamproof.timeline import Event

SYNC_IN_CAPTURE = "makes the host wait during a capture"

Run = Callable[[int], None]  # given the stream that it runs on


class Node(NamedTuple):
    stream: int  # which captured it
    stack: Stack
    uses: Sequence[Any]  # of memory
    run: Run


@dataclass(eq=False)
class Capture:
    id: int
    origin: int
    handles: dict[int, int] = field(default_factory=dict)  # of the origin, and of each fork
    nodes: list[Node] = field(default_factory=list)
    # For each stream, how much work of every stream comes before its end.
    clocks: dict[int, dict[int, int]] = field(default_factory=dict)


@dataclass
class _Record:
    capture: Capture
    clock: dict[int, int]
    latest: Event | None = None  # in the replay that runs


class Captures:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._timeline = recording.timeline
        self._ids = itertools.count(1)
        self._of_stream: dict[int, Capture] = {}
        self._records: dict[int, _Record] = {}  # of the events whose latest record was captured

    def __bool__(self) -> bool:
        return bool(self._of_stream)

    def of(self, stream: int) -> Capture | None:
        return self._of_stream.get(stream)

    def holds(self, event: int) -> bool:
        return event in self._records

    def begin(self, stream: int, handle: int) -> None:
        self._join(Capture(next(self._ids), stream), stream, handle)

    def end(self, stream: int) -> Capture | None:
        capture = self.of(stream)
        if capture is None:
            return None
        joined = capture.clocks[stream]
        for member, handle in capture.handles.items():
            del self._of_stream[member]
            native.library().streamproof_set_capture(handle, 0)
            if joined.get(member, 0) < capture.clocks[member].get(member, 0):
                self.refuse("ends a capture before its first stream has waited for all the others")
        return capture

    def issue(self, stream: int, uses: Sequence[Any], run: Run) -> None:
        """Runs it now, or else at each replay of the graph that the stream is capturing."""
        capture = self._of_stream.get(stream)
        if capture is None:
            run(stream)
            return
        clock = capture.clocks[stream]
        clock[stream] = clock.get(stream, 0) + 1
        self._add(capture, stream, run, uses)

    def record(self, event: int, stream: int) -> bool:
        """False if it is no part of a capture."""
        self._records.pop(event, None)
        capture = self.of(stream)
        if capture is None:
            return False
        record = self._records[event] = _Record(capture, capture.clocks[stream].copy())

        def run(stream: int) -> None:
            record.latest = self._timeline.record(stream, "implicit")

        self._add(capture, stream, run)
        return True

    def wait(self, event: int, stream: int, handle: int) -> bool:
        """False if it is no part of a capture. A wait for a captured record forks the capture."""
        record, capture = self._records.get(event), self.of(stream)
        if record is None and capture is None:
            return False
        is_open = record is not None and self.of(record.capture.origin) is record.capture
        if record is None or not is_open or capture not in (None, record.capture):
            self.refuse("orders a stream across the edge of a capture")
            return True
        if capture is None:
            self._join(record.capture, stream, handle)
        clock = record.capture.clocks[stream]
        clock.update({s: count for s, count in record.clock.items() if count > clock.get(s, 0)})
        # Implicit, since a capture needs each of its waits, also one that orders nothing.
        self._add(
            record.capture,
            stream,
            lambda stream: self._timeline.wait_event(stream, record.latest, "implicit"),
        )
        return True

    def refuse(self, what: str) -> None:
        self._recording.forbid_safe(f"{what}, which CUDA refuses")

    def _join(self, capture: Capture, stream: int, handle: int) -> None:
        self._of_stream[stream] = capture
        capture.handles[stream], capture.clocks[stream] = handle, {}
        native.library().streamproof_set_capture(handle, capture.id)

    def _add(self, capture: Capture, stream: int, run: Run, uses: Sequence[Any] = ()) -> None:
        self._timeline.before_call()  # allocations and frees keep their place among the nodes
        stack = self._recording.sites.here()
        self._recording.scopes.withhold(stack)
        capture.nodes.append(Node(stream, stack, uses, run))
