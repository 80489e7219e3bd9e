"""The handle of communication on a stream, and its future."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch

from streamproof.cpu.current_stream import CurrentStream
from streamproof.cpu.memory import Memory
from streamproof.handles import Handle
from streamproof.tensors import Tensors, tensors_in
from streamproof.timeline import Event, Role, Timeline

_POOL = 32


class Waits:
    """What handles and futures do to the streams of one rank."""

    def __init__(self, timeline: Timeline, current: CurrentStream, memory: Memory) -> None:
        self.timeline = timeline
        self.current = current
        self._memory = memory
        self._pool: list[int] = []

    def protect(self, value: object, stream: int) -> None:
        for tensor in tensors_in(value):
            if (block := self._memory.find(tensor)) is not None:
                self._memory.record_stream(block, stream, "implicit")

    def stream_for_callback(self) -> int:
        is_full = len(self._pool) == _POOL
        self._pool.append(self._pool.pop(0) if is_full else self.timeline.new_stream("stream", 0))
        return self._pool[-1]


class StreamFuture(torch.futures.Future[Any]):
    """Its value is there at once, and may be used by a stream that has waited for it."""

    def __init__(self, waits: Waits, end: Event, value: object) -> None:
        super().__init__()
        self._waits = waits
        self._end = end
        self.set_result(value)

    def wait(self, role: Role = "explicit") -> Any:
        stream = self._waits.current.id
        self._waits.timeline.wait_event(stream, self._end, role)
        self._waits.protect(self.value(), stream)
        return self.value()

    def then(self, callback: Callable[[Any], Any]) -> "StreamFuture":
        current, stream = self._waits.current, self._waits.stream_for_callback()
        before = current.id
        current.switch(stream)
        try:
            self.wait("implicit")
            value = callback(self)
            return StreamFuture(self._waits, self._waits.timeline.record(stream, "implicit"), value)
        finally:
            current.switch(before)

    def add_done_callback(self, callback: Callable[[Any], None]) -> None:
        self.then(callback)


class StreamHandle(Handle):
    """Its references are real ones, so that each tensor is freed when PyTorch would free it."""

    def __init__(
        self, waits: Waits, gpu: int | None, end: Event | None, outputs: Tensors, role: Role
    ) -> None:
        super().__init__(waits.timeline, end, outputs, role)
        self._waits = waits
        self._gpu = gpu
        self.held: Tensors = []
        self.is_barrier = False

    def wait(self, timeout: timedelta | None = None) -> bool:
        stream = self._waits.current.on(self._gpu)
        if self.end is not None:
            self.timeline.wait_event(stream, self.end, self.role)
            if timeout:
                self.timeline.sync_event(self.end, "blocking")
        if self.is_barrier:
            self.timeline.sync_stream(stream, "blocking")
        self.held = []
        return True

    def get_future(self) -> "torch.futures.Future[Any]":
        end = self.end or self.timeline.record(self._waits.current.on(self._gpu), "implicit")
        return StreamFuture(self._waits, end, self.outputs)

    def __del__(self) -> None:
        # With no wait, the watchdog lets go once the work has ended, as after record_stream.
        if self.end is not None:
            self._waits.protect(self.held, self.end.point[0])
