"""Where each storage lives, when it comes and goes, and which bytes a tensor covers.

Every tensor is really a CPU tensor. What makes one a device tensor is its entry here.
"""

import enum
import itertools
import weakref
from dataclasses import dataclass, field
from typing import Any

import torch

from streamproof.cpu.current_stream import CurrentStream
from streamproof.recording import Recording
from streamproof.sites import Stack
from streamproof.tensors import CPU, byte_runs, dtype_name, has_memory
from streamproof.timeline import HOST, Access, Role


class Place(enum.Enum):
    PAGEABLE = enum.auto()
    PINNED = enum.auto()
    DEVICE = enum.auto()


@dataclass(frozen=True)
class Origin:
    """The last write to a pageable block, in case that it turns out to be a device block."""

    name: str
    stack: Stack
    stream: int
    orderings: int


@dataclass(slots=True)
class Block:
    place: Place
    device: torch.device  # what the script is told
    size: int
    dtype: torch.dtype
    watcher: "weakref.ref[torch.UntypedStorage]"
    # None while it is empty, or pageable and touched by the host alone: then it cannot race.
    id: int | None = None
    origin: Origin | None = None
    guessed: bool = False  # C++ code made it on the `cpu`, which may have meant either side
    made_up: str | None = None
    copies: dict[int, int] = field(default_factory=dict)  # for each stream, its latest on it
    arrays: list["weakref.ref[Any]"] = field(default_factory=list)  # NumPy's, over its memory


class Memory:
    def __init__(self, recording: Recording, current: CurrentStream) -> None:
        self._log = recording.log
        self._sites = recording.sites
        self._scopes = recording.scopes
        self._timeline = recording.timeline
        self._current = current
        self._blocks: dict[int, Block] = {}  # by the storage's address, while it lives
        self._ids = itertools.count()
        self.device_index = 0  # of the current GPU
        self.gpus: set[int] = set()  # that have had tensors
        self.cpu_is_device = False

    @property
    def device_was_used(self) -> bool:
        return self.cpu_is_device or bool(self.gpus)

    def gpu(self, device: torch.device | None = None) -> torch.device:
        """The GPU that `cuda` or `cuda:1` names."""
        if device is None or device.index is None:
            return torch.device("cuda", self.device_index)
        return device

    def find(self, tensor: torch.Tensor) -> Block | None:
        """The block under a tensor, or under the first tensor that a wrapper holds."""
        if has_memory(tensor):
            return self._blocks.get(tensor.untyped_storage()._cdata)
        if hasattr(tensor, "__tensor_flatten__"):
            inner = (getattr(tensor, name) for name in tensor.__tensor_flatten__()[0])
            return next((self.find(t) for t in inner if isinstance(t, torch.Tensor)), None)
        return None

    def find_storage(self, storage: torch.UntypedStorage) -> Block | None:
        return self._blocks.get(storage._cdata)

    def block_of(self, tensor: torch.Tensor) -> Block:
        """A storage that was made unseen, as by NumPy or before the recording, is the host's."""
        block = self._blocks.get(tensor.untyped_storage()._cdata)
        if block is None:
            block = self.adopt(tensor, Place.PAGEABLE, CPU, "unseen")
            if self.cpu_is_device and tensor.dim() > 0:
                self.promote(block, CPU)
        return block

    def adopt(self, tensor: torch.Tensor, place: Place, device: torch.device, maker: str) -> Block:
        storage = tensor.untyped_storage()
        key = storage._cdata
        watcher = weakref.ref(storage, lambda _: self._forget(key))
        block = self._blocks[key] = Block(place, device, storage.nbytes(), tensor.dtype, watcher)
        if place is not Place.PAGEABLE:
            self._allocate(block, maker)
        return block

    def expose(self, block: Block) -> None:
        """From now on something besides the host may touch this host block."""
        if block.id is None and block.origin is not None:
            self._allocate(block, block.origin.name, block.origin.stack)
        elif block.id is None:
            self._allocate(block, "unseen")

    def promote(self, block: Block, device: torch.device) -> None:
        """Makes a device block of one that was taken for the host's."""
        origin, block.origin = block.origin, None
        block.place, block.device = Place.DEVICE, device
        if block.id is not None:
            return
        if origin is None:
            self._allocate(block, "unseen")
            return
        self._allocate(block, origin.name, origin.stack, origin.stream)
        # Logged after a wait that really followed it, the write would be a false alarm.
        if block.id is not None and origin.orderings == self._timeline.orderings:
            write = ("w", block.id, 0, block.size)
            self._timeline.work(origin.name, origin.stream, [write], origin.stack)

    def use_cpu_as_device(self) -> None:
        """For code that is written against `torch.cpu` streams, where nothing says `cuda`."""
        if self.cpu_is_device:
            return
        self.cpu_is_device = True
        for block in list(self._blocks.values()):
            # Single numbers, such as an optimizer's step count, stay on the host.
            if block.place is Place.PAGEABLE and block.size > block.dtype.itemsize:
                self.promote(block, CPU)

    def resize(self, block: Block, size: int) -> None:
        """As on a GPU, what fits is copied into a new block on the current stream."""
        old, kept = block.id, min(block.size, size)
        block.id, block.size = None, size
        if block.place is not Place.PAGEABLE:
            self._allocate(block, "resize_")
        if old is not None and block.id is not None:
            stream = self._current.on(block.device.index) if block.place is Place.DEVICE else HOST
            self._timeline.work("resize_", stream, [("w", block.id, 0, kept), ("r", old, 0, kept)])
        if old is not None:
            self._log.write("free", self._sites.here().id, old)

    def record_stream(self, block: Block, stream: int, role: Role) -> None:
        if block.id is not None:
            self._timeline.record_stream(block.id, stream, role)

    def access(self, mode: str, tensor: torch.Tensor, block: Block) -> Access | None:
        if block.id is None or tensor.numel() == 0:
            return None
        return (mode, block.id, int(tensor.storage_offset()) * tensor.itemsize, *byte_runs(tensor))

    def share(self, mode: str, tensor: torch.Tensor) -> tuple[Access, Block] | None:
        block = self.block_of(tensor)
        self.expose(block)
        access = self.access(mode, tensor, block)
        return None if access is None else (access, block)

    def close(self) -> None:
        self._blocks.clear()

    def _allocate(
        self, block: Block, maker: str, stack: Stack | None = None, stream: int | None = None
    ) -> None:
        if block.size == 0:
            return
        if block.place is not Place.DEVICE:
            stream = HOST
        else:
            current = self._current.on(block.device.index)
            stream = current if stream is None else stream
            self.gpus |= set() if block.device.index is None else {block.device.index}
        stack = stack or self._sites.here()
        block.id = next(self._ids)
        name = stack.variable or f"{maker.strip('_')}_result"
        dtype = dtype_name(block.dtype)
        self._log.write("allocate", stack.id, stream, block.id, block.size, dtype, name)
        self._scopes.note_allocation(block.id, stream, stack, maker)

    def _free(self, block: Block) -> None:
        if block.id is not None:
            self._log.write("free", self._sites.here().id, block.id)
            self._scopes.note_free(block.id)
            block.id = None

    def _forget(self, key: int) -> None:
        block = self._blocks.pop(key, None)
        if block is not None:
            self._free(block)
