"""Carries the values of collectives, sends and receives from rank to rank, and combines them."""

import ctypes
import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch

from streamproof import made_up
from streamproof.dispatch import unrecorded
from streamproof.groups import Group
from streamproof.job import Job
from streamproof.tensors import CPU, Tensors
from streamproof.transfers import Transfer, elements, shares

_COMBINE: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    **dict.fromkeys(("sum", "avg", "premul_sum"), torch.add),
    "product": torch.mul,
    "max": torch.maximum,
    "min": torch.minimum,
    "band": torch.bitwise_and,
    "bor": torch.bitwise_or,
    "bxor": torch.bitwise_xor,
}
_DIVIDED = ("reduce_scatter", "scatter", "all_to_all")


class Message(NamedTuple):
    call: tuple[object, ...]  # what the receiver's own call must equal
    data: bytes
    made_up: str | None


def flatten(tensors: Tensors) -> torch.Tensor:
    if len(tensors) == 1:
        return tensors[0].reshape(-1).contiguous()
    return torch.cat([tensor.reshape(-1) for tensor in tensors] or [torch.empty(0, device=CPU)])


def to_bytes(values: torch.Tensor) -> bytes:
    return bytes((ctypes.c_char * values.nbytes).from_address(values.data_ptr()))


def from_bytes(data: bytes, dtype: torch.dtype) -> torch.Tensor:
    values = torch.empty(len(data) // dtype.itemsize, dtype=dtype, device=CPU)
    ctypes.memmove(values.data_ptr(), data, values.nbytes)
    return values


def fill(outputs: Tensors, values: torch.Tensor) -> None:
    """Repeats or cuts the values to fit."""
    sizes = [output.numel() for output in outputs]
    if values.numel() == 0:
        values = values.new_zeros(1)
    if values.numel() < sum(sizes):
        values = values.repeat(-(-sum(sizes) // values.numel()))
    for output, part in zip(outputs, values[: sum(sizes)].split(sizes), strict=True):
        output.copy_(part.view(output.shape))


def _reduce(parts: Tensors, reduction: str) -> torch.Tensor:
    if parts[0].is_floating_point() and parts[0].element_size() < 4:
        parts = [part.float() for part in parts]
    result = functools.reduce(_COMBINE[reduction], parts)
    return result / len(parts) if reduction == "avg" else result


def _routes(transfer: Transfer, members: list[int], rank: int) -> tuple[list[int], list[int]]:
    """To which ranks this one gives data, and from which it takes data."""
    peer = [] if transfer.peer is None else [transfer.peer]
    if_root = members if transfer.peer == rank else []
    if transfer.point_to_point:
        return (peer, []) if transfer.kind == "send" else ([], peer)
    if transfer.kind in ("broadcast", "scatter"):
        return if_root, peer if transfer.outputs else []
    if transfer.kind in ("reduce", "gather"):
        return peer, if_root
    return members, members


class Exchange:
    """One rank's part in one transfer. Ranks make them in the order in which their calls match."""

    missing = "another rank had not sent its part"

    def __init__(self, job: Job | None, rank: int, group: Group, transfer: Transfer) -> None:
        self._job = job
        self._rank = rank
        self._members = group.members
        self._transfer = transfer
        self.receivers, self.senders = _routes(transfer, group.members, rank)
        self._own: Message | None = None
        self._call: tuple[object, ...] = (transfer.dtype, transfer.count)
        if transfer.point_to_point:
            channel = f"{(self.senders or [rank])[0]}-to-{(self.receivers or [rank])[0]}"
            self._key = group.take_key(transfer.kind, channel)
        elif transfer.count == 0 and transfer.kind != "barrier":
            self.receivers, self.senders = [], []  # NCCL drops it
        else:
            count = None if transfer.splits else transfer.count
            self._call = (transfer.kind, transfer.dtype, count, transfer.peer, transfer.reduction)
            self._key = group.take_key("collective", "all")

    def send(self, read: Iterable[made_up.Holder] = ()) -> None:
        if not self.receivers:
            return
        transfer, reason = self._transfer, made_up.reason_in(read)
        with unrecorded():
            values = flatten(transfer.inputs)
            if transfer.factor is not None:
                values = values * transfer.factor
            elif transfer.reduction == "premul_sum":
                reason = "the factor of a scaled sum is unknown"
            parts = [(self.receivers, values)]
            if transfer.kind in _DIVIDED:
                sizes = shares(transfer.inputs, len(self._members))
                divided = values.split(transfer.splits[0] if transfer.splits else sizes)
                parts = [([rank], part) for rank, part in zip(self._members, divided, strict=True)]
            for ranks, part in parts:
                self._post(ranks, Message(self._call, to_bytes(part), reason))

    def has_arrived(self) -> bool:
        """A call that does not match the other ranks' never does."""
        return all(self._message_from(sender) is not None for sender in self.senders)

    def receive(self, written: Iterable[made_up.Holder] = ()) -> None:
        """Fills the outputs, with made-up values if the real ones have not arrived."""
        outputs = self._transfer.outputs
        messages = [self._message_from(sender) for sender in self.senders]
        if self._job is not None and self.senders:
            self._job.discard(self._key, self.senders)
        if not messages or elements(outputs) == 0:
            return
        with unrecorded():
            if None in messages:
                self._assume_like_ranks()
                made_up.mark(written, self.missing)
                return
            parts = [from_bytes(message.data, outputs[0].dtype) for message in messages if message]
            reduction = self._transfer.reduction
            fill(outputs, _reduce(parts, reduction) if reduction else torch.cat(parts))
        made_up.mark(written, next((m.made_up for m in messages if m and m.made_up), None))

    def _post(self, ranks: list[int], message: Message) -> None:
        if self._transfer.point_to_point and self._job is not None:
            self._job.post(ranks, self._key, message)  # a send to itself meets another Exchange
            return
        if self._rank in ranks:
            self._own = message
        self._post_to_others([rank for rank in ranks if rank != self._rank], message)

    def _post_to_others(self, ranks: list[int], message: Message) -> None:
        if ranks and self._job is not None:
            self._job.post(ranks, self._key, message)

    def _fetch(self, sender: int) -> Message | None:
        message = None if self._job is None else self._job.posted(self._key, sender)
        return message if isinstance(message, Message) else None

    def _message_from(self, sender: int) -> Message | None:
        transfer = self._transfer
        own = sender == self._rank and not transfer.point_to_point
        message = self._own if own else self._fetch(sender)
        if message is None or message.call != self._call:
            return None
        if transfer.splits and transfer.outputs:
            expected = transfer.splits[1][self._members.index(sender)]
            if len(message.data) != expected * transfer.outputs[0].element_size():
                return None
        return message

    def _assume_like_ranks(self) -> None:
        """Left as they were, the outputs would trip overflow checks and the like."""
        transfer, size = self._transfer, len(self._members)
        if transfer.kind == "broadcast":
            for tensor in transfer.outputs:
                if tensor.is_floating_point() and tensor.element_size() > 1:
                    tensor.nan_to_num_(0, 0, 0)  # it may have come from `empty`
            return
        values = flatten(transfer.inputs)
        if transfer.kind in ("reduce_scatter", "scatter"):
            values = values[values.numel() // size * self._members.index(self._rank) :]
        scales = transfer.reduction == "sum" and values.dtype is not torch.bool
        fill(transfer.outputs, values * size if scales else values.clone())
