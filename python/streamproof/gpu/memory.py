"""Blocks by their addresses: those of PyTorch's caching allocator, and the host's that may race."""

import bisect
import ctypes
import functools
import itertools
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

from streamproof import made_up, native, values
from streamproof.gpu.streams import Streams
from streamproof.hosts import TURN, Host
from streamproof.patches import returning
from streamproof.recording import Recording
from streamproof.sites import Stack
from streamproof.tasks import Range
from streamproof.tensors import CPU, at_address, byte_runs, dtype_name, extent
from streamproof.timeline import HOST, Access


@dataclass(slots=True, eq=False)
class Block:
    id: int
    address: int
    size: int
    stream: int  # which owns it
    name: str = ""
    dtype: torch.dtype = torch.uint8
    contents: values.Contents = field(default_factory=values.Contents)
    is_kept: bool = False  # by a CUDA graph's pool, also after its tensor has gone
    is_marked: bool = False  # by `record_stream`
    watcher: "weakref.ref[torch.UntypedStorage] | None" = None
    has_alias: bool = False  # a storage inside it, as from NumPy, which no allocator protects
    freed_at: Stack | None = None
    freed_by: Host | None = None  # a thread, which for C++'s own blocks is the one that made it
    elements: dict[torch.dtype, torch.Tensor] = field(default_factory=dict)  # as CPU tensors


class Use(NamedTuple):
    """Some bytes of a block, and what is done to them."""

    mode: str
    block: Block
    address: int
    runs: tuple[int, ...]

    @property
    def access(self) -> Access:
        return self.mode, self.block.id, self.address - self.block.address, *self.runs

    @property
    def range(self) -> Range:
        return self.address, self.address + extent(self.runs), self.mode != "r"

    @property
    def values(self) -> values.Region:
        begin, end, _ = self.range
        return values.Region(self.block.contents, begin, end, len(self.runs) > 1)


def _can_index(dtype: torch.dtype) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex)


class Memory:
    def __init__(self, recording: Recording, streams: Streams) -> None:
        self._recording = recording
        self._hosts = recording.timeline.hosts
        self._sites = recording.sites
        self._scopes = recording.scopes
        self._streams = streams
        self._blocks: dict[int, Block] = {}
        self._addresses: list[int] = []  # sorted
        self._ids = itertools.count()
        self._queued = ctypes.c_int64.in_dll(native.library(), "streamproof_allocator_events")
        self._take = native.library().streamproof_take_allocator_event
        self._event = (ctypes.c_int64 * 3)()
        self.host_blocks = 0
        self._has_read_made_up_integers = False
        self._kept: list[Block] = []  # whose tensors have gone; they may overlap
        self.on_change: Callable[[Block, Stack, bool], None] = returning(None)  # True for a free
        self.on_host_free: Callable[[Block], None] = returning(None)

    def catch_up(self, maker: str = "unseen", tensors: Iterable[torch.Tensor] = ()) -> None:
        """Logs what the allocator has done since. The tensors may be what it allocated."""
        if not self._queued.value:
            return
        known = {tensor.untyped_storage().data_ptr(): tensor for tensor in tensors}
        with TURN:
            while self._take(self._event):
                address, size, stream = self._event
                if size > 0:
                    self._allocate(
                        address, size, self._streams.of(stream), maker, known.get(address)
                    )
                elif (block := self._blocks.get(address)) is not None:
                    self._release(block, None if size else self._streams.of(stream))

    def note_host_read(self, stack: Stack, why: str | None, dtype: torch.dtype, size: int) -> None:
        """Of `size` bytes. One bool only picks a path, as a check for overflow does."""
        made_up.note_host_read(self._recording.log, stack, why)
        is_flag = dtype is torch.bool and size == 1
        self._has_read_made_up_integers |= bool(why) and _can_index(dtype) and not is_flag

    def note_result_read(self, why: str | None, result: object) -> None:
        """Of an operator that gives the host a number, or a tensor whose shape it learns."""
        if why is not None:
            dtype = torch.int64 if type(result) is int else torch.bool
            self.note_host_read(self._sites.here(), why, dtype, dtype.itemsize)

    def note_sent_by_host(self, region: values.Region, dtype: torch.dtype) -> None:
        """Python and NumPy do not say which of their numbers came from made-up ones."""
        if self._has_read_made_up_integers and _can_index(dtype):
            made_up.mark([region], made_up.FROM_HOST)

    def find(self, address: int) -> Block | None:
        block = self._blocks.get(address)
        if block is None and (after := bisect.bisect(self._addresses, address)):
            block = self._blocks.get(self._addresses[after - 1])
        return block if block is not None and address < block.address + block.size else None

    def use_at(self, mode: str, address: int, runs: tuple[int, ...]) -> Use | None:
        if runs[0] == 0:
            return None
        block, end = self.find(address), address + extent(runs)
        if block is None or end > block.address + block.size:  # an alias may outlive a kept block
            block = next(
                (b for b in self._kept if b.address <= address < end <= b.address + b.size), None
            )
        return None if block is None else Use(mode, block, address, runs)

    def all_blocks(self) -> list[Block]:
        return [*self._blocks.values(), *self._kept]

    def declare(self, block: Block, stack: Stack, owner: int) -> int:
        """Logs an allocation like this block, and gives its id."""
        number, dtype = next(self._ids), dtype_name(block.dtype)
        self._hosts.write("allocate", stack, owner, number, block.size, dtype, block.name)
        return number

    def use(self, mode: str, tensor: torch.Tensor) -> Use | None:
        return self.use_at(mode, tensor.data_ptr(), byte_runs(tensor))

    def on_cpu(self, tensor: torch.Tensor, use: Use | None) -> torch.Tensor:
        """The memory of a GPU tensor, as a CPU tensor."""
        dtype = tensor.dtype
        if use is None:
            if tensor.numel() == 0:
                return torch.empty_like(tensor, device=CPU)
            self._check_storage(tensor)
            self._recording.forbid_safe("uses GPU memory that PyTorch's allocator did not make")
            count = extent(byte_runs(tensor)) // dtype.itemsize
            return at_address(tensor.data_ptr(), count, dtype).as_strided(
                tensor.shape, tensor.stride()
            )
        block = use.block
        flat = block.elements.get(dtype)
        if flat is None:
            flat = block.elements[dtype] = values.over(
                block.contents, block.address, block.size // dtype.itemsize, dtype
            )
        first = (use.address - block.address) // dtype.itemsize
        view = flat.as_strided(tensor.shape, tensor.stride(), first)
        if tensor.is_conj():
            torch._C._set_conj(view, True)
        if tensor.is_neg():
            torch._C._set_neg(view, True)
        return view

    def share(self, mode: str, tensor: torch.Tensor) -> tuple[Access, values.Region] | None:
        use = self.use_on_host(mode, tensor)
        return None if use is None else (use.access, values.of(tensor))

    def use_on_host(self, mode: str, tensor: torch.Tensor) -> Use | None:
        """From now on the host's own accesses to this tensor are logged."""
        storage = tensor.untyped_storage()
        if tensor.numel() > 0 and self.find(storage.data_ptr()) is None:
            with TURN:
                self._allocate(storage.data_ptr(), storage.nbytes(), HOST, "host", tensor)
        return self.use(mode, tensor)

    def _check_storage(self, tensor: torch.Tensor) -> None:
        end = int(tensor.storage_offset()) * tensor.element_size() + extent(byte_runs(tensor))
        if end > tensor.untyped_storage().nbytes():
            raise RuntimeError("an illegal memory access: the tensor's storage was freed or shrunk")

    def _allocate(
        self, address: int, size: int, stream: int, maker: str, tensor: torch.Tensor | None
    ) -> None:
        stack = self._sites.here()
        block = Block(-1, address, size, stream, stack.variable or f"{maker.strip('_')}_result")
        if tensor is not None:
            block.size, block.dtype = tensor.untyped_storage().nbytes(), tensor.dtype
            if stream == HOST:
                block.contents = values.contents_of(tensor.untyped_storage())
        block.freed_by = self._hosts.current
        block.id = self.declare(block, stack, stream)
        if tensor is not None:
            block.watcher = weakref.ref(
                tensor.untyped_storage(), functools.partial(self._note_death, address, block.id)
            )
        self.on_change(block, stack, False)
        self._scopes.note_allocation(block.id, stream, stack, maker)
        self._blocks[address] = block
        bisect.insort(self._addresses, address)
        self.host_blocks += stream == HOST

    def _note_death(self, address: int, number: int, _watcher: object) -> None:
        """The allocator's own report is read later, when the script is somewhere else."""
        block = self._blocks.get(address)
        if block is None or block.id != number:
            return
        if block.stream != HOST:
            block.freed_at, block.freed_by = self._sites.here(), self._hosts.current
            return
        # No `free`: PyTorch keeps host memory from reuse for as long as a copy or Gloo has it.
        self._remove(block)
        self.host_blocks -= 1
        self.on_host_free(block)

    def _release(self, block: Block, used_on: int | None) -> None:
        stack, host = block.freed_at or self._sites.here(), block.freed_by or self._hosts.current
        if used_on is not None:
            self._hosts.write_for(host, "record_stream", stack, used_on, block.id, "implicit")
            return
        if block.is_kept:
            self._kept.append(block)
        else:
            self._hosts.write_for(host, "free", stack, block.id)
            self.on_change(block, stack, True)
        self._remove(block)

    def _remove(self, block: Block) -> None:
        with TURN:
            del self._blocks[block.address]
            del self._addresses[bisect.bisect_left(self._addresses, block.address)]
        self._scopes.note_free(block.id)
        block.watcher = None
