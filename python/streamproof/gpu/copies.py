"""The copies and fills that PyTorch's C++ asks of CUDA."""

import functools
from typing import NamedTuple

import torch

from streamproof import native, values
from streamproof.gpu.guards import Guards
from streamproof.gpu.memory import Memory, Use
from streamproof.gpu.streams import Streams
from streamproof.native import MemoryKind
from streamproof.patches import AnyFunction
from streamproof.recording import Recording
from streamproof.tasks import Task
from streamproof.timeline import HOST


class _Side(NamedTuple):
    """Where a copy writes, or where it reads."""

    kind: MemoryKind
    use: Use | None
    values: values.Region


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
        self._dtype = torch.uint8
        # A copy that runs late needs the host's side to be there still.
        self._host_storage: torch.UntypedStorage | None = None

    def reports(self) -> dict[str, tuple[int, AnyFunction]]:
        return {"copy": (4, self._copy), "fill": (4, self._fill)}

    def run(self, copy: AnyFunction, name: str, tensors: list[torch.Tensor]) -> object:
        """Runs PyTorch's own code for a copy, which names memory by its address alone."""
        outer = self._name, self._dtype, self._host_storage
        self._name = name if outer[0] == "copy_" else outer[0]
        self._dtype = tensors[0].dtype if tensors else torch.uint8
        if (on_host := next((tensor for tensor in tensors if tensor.is_cpu), None)) is not None:
            self._host_storage = on_host.untyped_storage()
            is_pinned = kind_at(on_host.data_ptr()) is not MemoryKind.PAGEABLE
            if is_pinned and (use := self._memory.use_on_host("r", on_host)) is not None:
                start = self._host_storage.data_ptr()
                use.block.has_alias |= not native.library().streamproof_is_allocation(start)
        try:
            with self._streams.inside_operator():
                return copy()
        finally:
            self._name, self._dtype, self._host_storage = outer

    def _side(self, mode: str, address: int, size: int) -> _Side:
        kind, use = kind_at(address), self._memory.use_at(mode, address, (size,))
        if kind is MemoryKind.REGISTERED or (use is None and kind is not MemoryKind.PAGEABLE):
            self._recording.forbid_safe("copies memory that PyTorch's allocators did not make")
        storage = self._host_storage
        if storage is not None and 0 <= address - storage.data_ptr() < storage.nbytes():
            contents = values.contents_of(storage)
        elif use is not None:
            contents = use.block.contents
        else:
            contents = values.Contents()
            contents.is_shared = True
        return _Side(kind, use, values.Region(contents, address, address + size))

    def _copy(self, to: int, source: int, size: int, handle: int) -> None:
        self._memory.catch_up(self._name)
        stream = self._streams.of(handle)
        sides = self._side("w", to, size), self._side("r", source, size)
        # A graph keeps no tensor alive.
        kept = None if self._streams.is_capturing(stream) else self._host_storage
        read, dtype = sides[1].use, self._dtype
        if dtype is torch.uint8 and read is not None:  # a whole storage is copied as bytes
            dtype = read.block.dtype
        run = functools.partial(self._run_copy, self._name, dtype, kept, sides)
        self._streams.issue(stream, [side.use for side in sides if side.use is not None], run)

    def _run_copy(
        self, name: str, dtype: torch.dtype, kept: object, sides: tuple[_Side, _Side], stream: int
    ) -> None:
        (to_kind, written, target), (source_kind, read, source) = sides
        for kind, use, _ in sides:
            if (
                kind is MemoryKind.PINNED
                and use
                and self._memory.find(use.address) is not use.block
            ):
                self._recording.forbid_safe("is replayed after its pinned memory has been freed")
        taken = None
        if source_kind is MemoryKind.PAGEABLE:  # the driver has read it when the call returns
            taken = source.read(dtype)
            if read is not None:
                self._timeline.work(name, HOST, [read.access])
        uses = [
            use for kind, use, _ in sides if use and (use is written or kind != MemoryKind.PAGEABLE)
        ]
        if uses:
            self._timeline.work(name, stream, [use.access for use in uses])
        end = self._timeline.end_of(stream)
        ranges = [use.range for use in uses]
        stack = None if to_kind is MemoryKind.DEVICE else self._recording.sites.here()

        def move(_kept: object) -> None:
            with self._guards.lifted(ranges):
                target.write(taken or source.read(dtype))
                if stack is not None and target.end - target.begin < values.large_bytes:
                    target.materialise(None)  # C++ may read it past the mode
            # Later reads are seen, unless NumPy has the memory or a small value skips the mode.
            is_unseen = target.contents.is_shared or target.end - target.begin < values.LEAST_FILLED
            if stack is not None and is_unseen:
                self._memory.note_host_read(stack, target.made_up, dtype, target.end - target.begin)
            if stack is None and source_kind is not MemoryKind.DEVICE:
                self._memory.note_sent_by_host(target, dtype)

        self._recording.tasks.add(Task(functools.partial(move, kept), ranges, end))
        for kind, use, _ in sides:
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
            use.values.fill(values.Fill(byte & 0xFF, torch.uint8), None)

        def run(stream: int) -> None:
            self._timeline.work("memset", stream, [use.access])
            self._recording.tasks.add(Task(fill, [use.range], self._timeline.end_of(stream)))

        self._streams.issue(self._streams.of(handle), [use], run)
