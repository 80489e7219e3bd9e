"""What memory stands for where it does not hold its own values, and which values are made up.

A large tensor is never touched. Its bytes get a *fill* instead: one value for all its elements,
which is written only where something small is computed on them.
"""

import bisect
import ctypes
import math
import operator
import threading
from collections.abc import Iterable
from typing import NamedTuple

import torch

from streamproof import native
from streamproof.made_up import SKIPPED, is_unreal, strongest
from streamproof.tensors import CPU, at_address, byte_runs, extent

Scalar = bool | int | float | complex

# Indices, masks and pickles steer scripts, so they are computed up to this size.
MOST_COMPUTED = 64 << 20
LEAST_FILLED = 4 << 10  # less is written at once

# The host also prepares data, so it computes and loads its first large tensors.
HOST_ALLOWANCE = 2 * MOST_COMPUTED

STAND_IN = 2.0**-7  # exact in every float, and too small for sums of it to overflow
_BEGIN, _END = operator.itemgetter(0), operator.itemgetter(1)

large_bytes: float = math.inf  # the virtual GPU sets it, and the CPU recorder computes everything
_lock = threading.RLock()


class Fill(NamedTuple):
    value: Scalar
    dtype: torch.dtype


class Span(NamedTuple):
    begin: int
    end: int
    fill: Fill | None  # None where the memory holds the values
    made_up: str | None


def stand_in(dtype: torch.dtype) -> Scalar:
    """The value that is made up for the elements of a tensor that was not computed."""
    return STAND_IN if dtype.is_floating_point and dtype.itemsize > 1 else 0


def limit_for(dtype: torch.dtype, floats: float | None = None) -> float:
    """The least size that is not computed."""
    if dtype.is_floating_point or dtype.is_complex:
        return floats or large_bytes
    return max(large_bytes, MOST_COMPUTED + 1)


def size_of(tensor: torch.Tensor) -> int:
    """The bytes that an operator goes through, or the memory that they are spread over."""
    if tensor.is_contiguous() or tensor.numel() == 0:
        return tensor.nbytes
    return max(tensor.nbytes, extent(byte_runs(tensor)))


def is_large(tensor: torch.Tensor) -> bool:
    return size_of(tensor) >= limit_for(tensor.dtype)


class Contents:
    """Of one block or host storage. Memory that no span covers holds real values."""

    __slots__ = ("is_shared", "spans")

    def __init__(self) -> None:
        self.is_shared = False  # NumPy, a file or another process has it, and would miss a fill
        self.spans: list[Span] = []

    def within(self, begin: int, end: int) -> list[Span]:
        """They may reach beyond the range."""
        spans = self.spans
        if not spans or begin == end:
            return []
        first = bisect.bisect_right(spans, begin, key=_END)
        return spans[first : bisect.bisect_left(spans, end, first, key=_BEGIN)]

    def put(self, begin: int, end: int, fill: Fill | None, made_up: str | None) -> None:
        if begin == end or not (self.spans or fill or made_up):
            return
        with _lock:
            first = bisect.bisect_left(self.spans, begin, key=_END)
            last = bisect.bisect_right(self.spans, end, first, key=_BEGIN)
            before, after = [], []
            for span in self.spans[first:last]:
                if span[2:] == (fill, made_up):
                    begin, end = min(begin, span.begin), max(end, span.end)
                    continue
                if span.begin < begin:
                    before.append(Span(span.begin, begin, *span[2:]))
                if span.end > end:
                    after.append(Span(end, span.end, *span[2:]))
            own = [Span(begin, end, fill, made_up)] if fill or made_up else []
            self.spans[first:last] = before + own + after


def _write(begin: int, end: int, fill: Fill) -> None:
    if fill.value == 0:
        ctypes.memset(begin, 0, end - begin)
        return
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        element = torch.full((1,), fill.value, dtype=fill.dtype, device=CPU)
    size = fill.dtype.itemsize
    pattern = ctypes.string_at(element.data_ptr(), size) * 2
    pattern = pattern[begin % size :][:size]
    ctypes.memmove(begin, pattern * -(-(end - begin) // size), end - begin)


def _seen_as(span: Span, dtype: torch.dtype | None) -> Fill | None:
    """A made-up fill is one of whatever it is read as."""
    fill = span.fill
    if fill is None or dtype in (None, fill.dtype):
        return fill
    assert dtype is not None
    if is_unreal(span.made_up):
        return Fill(stand_in(dtype), dtype)
    return Fill(0, dtype) if fill.value == 0 else fill


class Piece(NamedTuple):
    """A part of a range that is being copied, by its offsets."""

    begin: int
    end: int
    held: Fill | bytes
    made_up: str | None


class Region:
    """A range of memory. With `has_gaps`, only some of its bytes are meant."""

    __slots__ = ("begin", "contents", "end", "has_gaps")

    def __init__(self, contents: Contents, begin: int, end: int, has_gaps: bool = False) -> None:
        self.contents = contents
        self.begin = begin
        self.end = end
        self.has_gaps = has_gaps

    @property
    def spans(self) -> list[Span]:
        return self.contents.within(self.begin, self.end)

    @property
    def made_up(self) -> str | None:
        return strongest(span.made_up for span in self.spans) if self.contents.spans else None

    @made_up.setter
    def made_up(self, reason: str | None) -> None:
        for span in self._parts():
            kept = span.made_up if self.has_gaps else None
            self.contents.put(span.begin, span.end, span.fill, strongest((reason, kept)))

    def uniform_value(self, dtype: torch.dtype) -> Scalar | None:
        """The value of all its elements, if one fill says so."""
        spans = self.spans
        if len(spans) != 1 or spans[0].begin > self.begin or spans[0].end < self.end:
            return None
        fill = _seen_as(spans[0], dtype)
        return fill.value if fill is not None and fill.dtype is dtype else None

    def materialise(self, dtype: torch.dtype | None) -> None:
        """Writes its fills to memory. They stay, so that a look at one element splits none."""
        for span in self.spans:
            if (fill := _seen_as(span, dtype)) is not None:
                _write(max(span.begin, self.begin), min(span.end, self.end), fill)

    def note_written(self, made_up: str | None) -> None:
        """Its memory holds its values now. With gaps, it was materialised before it was written."""
        if not self.has_gaps:
            self.contents.put(self.begin, self.end, None, made_up)
            return
        for span in self._parts():
            self.contents.put(span.begin, span.end, None, strongest((made_up, span.made_up)))

    def fill(self, fill: Fill, made_up: str | None) -> None:
        size, is_shared = self.end - self.begin, self.contents.is_shared
        at_once = size < LEAST_FILLED or (is_shared and (made_up is None or size <= MOST_COMPUTED))
        if at_once:
            _write(self.begin, self.end, fill)
        self.contents.put(self.begin, self.end, None if at_once or is_shared else fill, made_up)

    def read(self, dtype: torch.dtype) -> list[Piece]:
        """What it holds now. The values that are in memory are left out if they are too many."""
        parts = self._parts()
        in_memory = sum(span.end - span.begin for span in parts if span.fill is None)
        unread = Fill(stand_in(dtype), dtype) if in_memory >= limit_for(dtype) else None
        return [
            Piece(
                begin - self.begin,
                end - self.begin,
                fill or unread or ctypes.string_at(begin, end - begin),
                SKIPPED if unread and not fill else made_up,
            )
            for begin, end, fill, made_up in parts
        ]

    def write(self, pieces: Iterable[Piece]) -> None:
        for begin, end, held, made_up in pieces:
            part = Region(self.contents, self.begin + begin, self.begin + end)
            if isinstance(held, Fill):
                part.fill(held, made_up)
            else:
                ctypes.memmove(part.begin, held, end - begin)
                self.contents.put(part.begin, part.end, None, made_up)

    def _parts(self) -> list[Span]:
        """They cover it exactly."""
        parts, at = [], self.begin
        for span in self.spans:
            if at < span.begin:
                parts.append(Span(at, span.begin, None, None))
            begin, at = max(at, span.begin), min(span.end, self.end)
            parts.append(Span(begin, at, *span[2:]))
        return [*parts, Span(at, self.end, None, None)] if at < self.end else parts


def over(contents: Contents, address: int, count: int, dtype: torch.dtype) -> torch.Tensor:
    """A CPU tensor over a block's memory, which keeps the block's contents and not the block."""
    tensor = at_address(address, count, dtype)
    vars(tensor.untyped_storage())["_contents"] = (address, contents)
    return tensor


def known_contents(storage: torch.UntypedStorage) -> Contents | None:
    """They are kept in the storage, with its address, since `resize_` may move it."""
    address, contents = getattr(storage, "_contents", (0, None))
    return contents if contents is not None and address == storage.data_ptr() else None


def contents_of(storage: torch.UntypedStorage) -> Contents:
    contents = known_contents(storage)
    if contents is None:
        address = storage.data_ptr()
        contents = Contents()
        is_own = storage.resizable() or native.library().streamproof_is_allocation(address)
        contents.is_shared = not is_own
        vars(storage)["_contents"] = (address, contents)
    return contents


def _region(contents: Contents, tensor: torch.Tensor) -> Region:
    begin = tensor.data_ptr()
    if tensor.is_contiguous() or tensor.numel() == 0:
        return Region(contents, begin, begin + tensor.nbytes)
    runs = byte_runs(tensor)
    return Region(contents, begin, begin + extent(runs), len(runs) > 1)


def of(tensor: torch.Tensor) -> Region:
    """For a host tensor, or a CPU view of the GPU's memory."""
    return _region(contents_of(tensor.untyped_storage()), tensor)


def if_unreal(tensor: torch.Tensor) -> Region | None:
    """None where all of its memory holds real values."""
    contents = None if large_bytes == math.inf else known_contents(tensor.untyped_storage())
    if contents is None or not contents.spans:
        return None
    region = _region(contents, tensor)
    return region if region.spans else None


def uniform_value(tensor: torch.Tensor) -> Scalar | None:
    region = if_unreal(tensor)
    return None if region is None else region.uniform_value(tensor.dtype)


def materialise(tensor: torch.Tensor) -> None:
    if (region := if_unreal(tensor)) is not None:
        region.materialise(tensor.dtype)


def whole(storage: torch.UntypedStorage) -> Region:
    address = storage.data_ptr()
    return Region(contents_of(storage), address, address + storage.nbytes())


def note_written(tensor: torch.Tensor, made_up: str | None) -> None:
    region = of(tensor) if made_up else if_unreal(tensor)
    if region is not None:
        region.note_written(made_up)


def fill(tensor: torch.Tensor, value: Scalar, made_up: str | None) -> None:
    region = of(tensor)
    if not region.has_gaps:
        region.fill(Fill(value, tensor.dtype), made_up)
    elif not is_large(tensor):
        region.materialise(tensor.dtype)
        tensor.fill_(value)
        region.note_written(made_up)
    elif made_up or region.uniform_value(tensor.dtype) != value:
        region.fill(Fill(value, tensor.dtype), SKIPPED)  # what was in the gaps is lost


def clone(tensor: torch.Tensor) -> torch.Tensor:
    """Of one that was computed, or that has one fill."""
    result = torch.empty_like(tensor)
    assign(result, tensor)
    return result


def assign(target: torch.Tensor, source: torch.Tensor) -> None:
    """`copy_` for a source that was computed, or that has one fill."""
    region = if_unreal(source)
    made_up = None if region is None else region.made_up
    value = None if region is None else region.uniform_value(source.dtype)
    if value is not None:
        fill(target, value, made_up)
        return
    if not target.is_contiguous():
        materialise(target)
    target.copy_(source)
    note_written(target, made_up)
