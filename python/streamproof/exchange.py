"""Carries the values of collectives, sends and receives from rank to rank, and combines them."""

import ctypes
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch

from streamproof import made_up, values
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
    repeats: int | None = None  # where `data` is one element, which stands for so many

    def size(self) -> int:
        return len(self.data) * (1 if self.repeats is None else self.repeats)


def flatten(tensors: Tensors) -> torch.Tensor:
    if len(tensors) == 1:
        return tensors[0].reshape(-1).contiguous()
    return torch.cat([tensor.reshape(-1) for tensor in tensors] or [torch.empty(0, device=CPU)])


def to_bytes(tensor: torch.Tensor) -> bytes:
    return bytes((ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr()))


def from_bytes(data: bytes, dtype: torch.dtype) -> torch.Tensor:
    tensor = torch.empty(len(data) // dtype.itemsize, dtype=dtype, device=CPU)
    ctypes.memmove(tensor.data_ptr(), data, tensor.nbytes)
    return tensor


def fill(outputs: Tensors, given: torch.Tensor) -> None:
    """Repeats or cuts the values to fit."""
    sizes = [output.numel() for output in outputs]
    if given.numel() == 0:
        given = given.new_zeros(1)
    if given.numel() < sum(sizes):
        given = given.repeat(-(-sum(sizes) // given.numel()))
    for output, part in zip(outputs, given[: sum(sizes)].split(sizes), strict=True):
        values.assign(output, part.view(output.shape))


def _reduce(parts: Tensors, reduction: str) -> torch.Tensor:
    if parts[0].is_floating_point() and parts[0].element_size() < 4:
        parts = [part.float() for part in parts]
    result = functools.reduce(_COMBINE[reduction], parts)
    return result / len(parts) if reduction == "avg" else result


def _are_large(tensors: Tensors) -> bool:
    return bool(tensors) and sum(t.nbytes for t in tensors) >= values.limit_for(tensors[0].dtype)


def _one_element(tensors: Tensors, reason: str | None) -> tuple[torch.Tensor, str | None] | None:
    """What stands for all of their elements, unless those are to be sent."""
    found = {values.uniform_value(tensor) for tensor in tensors}
    value = found.pop() if len(found) == 1 else None
    if value is None and not _are_large(tensors):
        return None
    if value is None:
        value, reason = values.stand_in(tensors[0].dtype), made_up.SKIPPED
    return torch.full((1,), value, dtype=tensors[0].dtype, device=CPU), reason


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
        self._all_senders = self.senders
        if job is not None and job.chosen is not None:
            self.receivers, self.senders = job.recorded(self.receivers), job.recorded(self.senders)

    def send(self, read: Iterable[made_up.Holder] = ()) -> None:
        if not self.receivers:
            return
        transfer, reason = self._transfer, made_up.reason_in(read)
        with unrecorded():
            if (one := _one_element(transfer.inputs, reason)) is not None:
                given, reason = one
            else:
                for tensor in transfer.inputs:
                    values.materialise(tensor)
                given = flatten(transfer.inputs)
            if transfer.factor is not None:
                given = given * transfer.factor
            elif transfer.reduction == "premul_sum":
                reason = reason or "the factor of a scaled sum is unknown"
            for ranks, first, count in self._parts():
                data = to_bytes(given if one else given[first : first + count])
                self._post(ranks, Message(self._call, data, reason, count if one else None))

    def _parts(self) -> list[tuple[list[int], int, int]]:
        """Who gets which of the input's elements: the first, and how many."""
        transfer = self._transfer
        if transfer.kind not in _DIVIDED:
            return [(self.receivers, 0, elements(transfer.inputs))]
        sizes = (
            transfer.splits[0] if transfer.splits else shares(transfer.inputs, len(self._members))
        )
        parts = zip(self._members, itertools.accumulate(sizes), sizes, strict=True)
        receivers = set(self.receivers)
        return [([rank], end - size, size) for rank, end, size in parts if rank in receivers]

    def has_arrived(self) -> bool:
        """A call that does not match the other ranks' never does."""
        return all(self._message_from(sender) is not None for sender in self.senders)

    def receive(self, written: Iterable[made_up.Holder] = ()) -> None:
        """Fills the outputs, with made-up values if the real ones have not arrived."""
        outputs = self._transfer.outputs
        messages = [self._message_from(sender) for sender in self.senders]
        if self._job is not None and self.senders:
            self._job.discard(self._key, self.senders)
        if not self._all_senders or elements(outputs) == 0:
            return
        arrived = [message for message in messages if message is not None]
        reasons = [message.made_up for message in arrived]
        if len(self.senders) < len(self._all_senders):
            reasons.append("only some ranks are recorded")
        with unrecorded():
            if arrived and len(arrived) == len(messages):
                reasons.append(self._combine(arrived, made_up.strongest(reasons)))
            else:
                reasons += [self.missing] if self.senders else []
                reasons.append(self._assume_like_ranks())
        made_up.mark(written, made_up.strongest(reasons))

    def _combine(self, messages: list[Message], reason: str | None) -> str | None:
        """A rank that is not recorded gives what the recorded one before it gives."""
        outputs, reduction = self._transfer.outputs, self._transfer.reduction
        dtype = outputs[0].dtype
        is_uniform = all(message.repeats is not None for message in messages) and (
            reduction is not None or len({message.data for message in messages}) == 1
        )
        if not is_uniform and _are_large(outputs):
            return self._make_up()
        parts = [from_bytes(message.data, dtype) for message in messages]
        if not is_uniform:
            counts = (-1 if message.repeats is None else message.repeats for message in messages)
            parts = [part.expand(count) for part, count in zip(parts, counts, strict=True)]
        if len(parts) < len(self._all_senders):
            own, part = dict(zip(self.senders, parts, strict=True)), parts[0]
            parts = [part := own.get(sender, part) for sender in self._all_senders]
        if not is_uniform:
            fill(outputs, _reduce(parts, reduction) if reduction else torch.cat(parts))
            return None
        # A sum of stand-ins would grow with each collective, and then overflow.
        adds_up = reduction and not (reason == made_up.SKIPPED and dtype.is_floating_point)
        value = (_reduce(parts, reduction or "") if adds_up else parts[0]).to(dtype).item()
        for output in outputs:
            values.fill(output, value, reason)
        return None

    def _make_up(self) -> str:
        for output in self._transfer.outputs:
            values.fill(output, values.stand_in(output.dtype), made_up.SKIPPED)
        return made_up.SKIPPED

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
            if message.size() != expected * transfer.outputs[0].element_size():
                return None
        return message

    def _assume_like_ranks(self) -> str | None:
        """Left as they were, the outputs would trip overflow checks and the like."""
        transfer, size = self._transfer, len(self._members)
        if _are_large(transfer.inputs) or _are_large(transfer.outputs):
            return self._make_up()
        for tensor in transfer.tensors:
            values.materialise(tensor)
        if transfer.kind == "broadcast":
            for tensor in transfer.outputs:
                if tensor.is_floating_point() and tensor.element_size() > 1:
                    tensor.nan_to_num_(0, 0, 0)  # it may have come from `empty`
            return None
        given = flatten(transfer.inputs)
        if transfer.kind in ("reduce_scatter", "scatter"):
            given = given[given.numel() // size * self._members.index(self._rank) :]
        scales = transfer.reduction == "sum" and given.dtype is not torch.bool
        fill(transfer.outputs, given * size if scales else given.clone())
        return None
