"""The copies and fills that PyTorch's C++ asks of CUDA."""

import ctypes
import functools

import torch

from streamproof import made_up, native
from streamproof.gpu.guards import Guards
from streamproof.gpu.memory import Memory, Use
from streamproof.gpu.streams import Streams
from streamproof.native import MemoryKind
from streamproof.patches import AnyFunction
from streamproof.recording import Recording
from streamproof.tasks import Task
from streamproof.timeline import HOST

Sides = list[tuple[MemoryKind, Use | None]]  # of a copy: where it writes, and where it reads


def kind_at(address: int) -> MemoryKind:
    return MemoryKind(native.library().streamproof_memory_kind(address))


class Copies:
    def __init__(
        self, recording: Recording, streams: Streams, memory: Memory, guards: Guards
    ) -> None:
        self._recording = recording
        self._timeline = recording.timeline
        self._streams = streams
        self._memory = memory
        self._guards = guards
        self._name = "copy_"
        # A copy that runs late needs the host's side to be there still.
        self._host_storage: torch.UntypedStorage | None = None

    def reports(self) -> dict[str, tuple[int, AnyFunction]]:
        return {"copy": (4, self._copy), "fill": (4, self._fill)}

    def run(self, copy: AnyFunction, name: str, on_host: torch.Tensor | None) -> object:
        """Runs PyTorch's own code for a copy, which names memory by its address alone."""
        outer = self._name, self._host_storage
        self._name = name if outer[0] == "copy_" else outer[0]
        if on_host is not None and kind_at(on_host.data_ptr()) is not MemoryKind.PAGEABLE:
            self._host_storage = on_host.untyped_storage()
            if (shared := self._memory.share("r", on_host)) is not None:
                start = self._host_storage.data_ptr()
                shared[1].has_alias |= not native.library().streamproof_is_allocation(start)
        try:
            with self._streams.inside_operator():
                return copy()
        finally:
            self._name, self._host_storage = outer

    def _copy(self, to: int, source: int, size: int, handle: int) -> None:
        self._memory.catch_up(self._name)
        stream = self._streams.of(handle)
        sides = [(kind_at(to), self._memory.use_at("w", to, (size,)))]
        sides.append((kind_at(source), self._memory.use_at("r", source, (size,))))
        for kind, use in sides:
            if kind is MemoryKind.REGISTERED or (use is None and kind is not MemoryKind.PAGEABLE):
                self._recording.forbid_safe("copies memory that PyTorch's allocators did not make")
        # A graph keeps no tensor alive.
        kept = None if self._streams.is_capturing(stream) else self._host_storage
        run = functools.partial(self._run_copy, self._name, kept, to, source, size, sides)
        self._streams.issue(stream, [use for _, use in sides if use is not None], run)

    def _run_copy(
        self, name: str, kept: object, to: int, source: int, size: int, sides: Sides, stream: int
    ) -> None:
        (to_kind, written), (source_kind, read) = sides
        for kind, use in sides:
            if (
                kind is MemoryKind.PINNED
                and use
                and self._memory.find(use.address) is not use.block
            ):
                self._recording.forbid_safe("is replayed after its pinned memory has been freed")
        data: int | bytes = source
        if source_kind is MemoryKind.PAGEABLE:  # the driver has read it when the call returns
            data = ctypes.string_at(source, size)
            if read is not None:
                self._timeline.work(name, HOST, [read.access])
        uses = [
            use for kind, use in sides if use and (use is written or kind != MemoryKind.PAGEABLE)
        ]
        if uses:
            self._timeline.work(name, stream, [use.access for use in uses])
        end = self._timeline.end_of(stream)
        ranges = [use.range for use in uses]
        stack = None if to_kind is MemoryKind.DEVICE else self._recording.sites.here()

        def move(_kept: object) -> None:
            with self._guards.lifted(ranges):
                ctypes.memmove(to, data, size)
            if read is not None and stack is not None:
                made_up.note_host_read(self._recording.log, stack, read.block.made_up)
            elif read is not None and written is not None:
                made_up.mark([written.block], read.block.made_up)

        self._recording.tasks.add(Task(functools.partial(move, kept), ranges, end))
        for kind, use in sides:
            if kind is MemoryKind.PINNED and use is not None:
                self._guards.add(use, end)
        if to_kind is MemoryKind.PAGEABLE:  # it has arrived when the call returns
            self._timeline.sync_stream(stream, "blocking")

    def _fill(self, to: int, byte: int, size: int, handle: int) -> None:
        self._memory.catch_up()
        use: Use | None = self._memory.use_at("w", to, (size,))
        if use is None:
            self._recording.forbid_safe("fills memory that PyTorch's allocators did not make")
            return

        def fill() -> None:
            ctypes.memset(to, byte, size)

        def run(stream: int) -> None:
            self._timeline.work("memset", stream, [use.access])
            self._recording.tasks.add(Task(fill, [use.range], self._timeline.end_of(stream)))

        self._streams.issue(self._streams.of(handle), [use], run)
