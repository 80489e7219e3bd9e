"""NCCL between the GPUs of one process, as in DataParallel. It is work and waits of one rank."""

import functools
from typing import NamedTuple

from streamproof.exchange import Exchange, Message
from streamproof.gpu.memory import Use
from streamproof.groups import Group
from streamproof.recording import Recording
from streamproof.tasks import Task
from streamproof.transfers import Transfer


class Member(NamedTuple):
    """One GPU's call."""

    place: int
    size: int
    transfer: Transfer
    uses: list[Use]
    stream: int


def place_and_size(communicator: int) -> tuple[int, int]:
    """Of a handle from `ncclCommInitAll`, which recorder/virtual_gpu/nccl.cpp makes negative."""
    return -communicator & 0xFF, -communicator >> 8


class _LocalExchange(Exchange):
    def __init__(self, member: Member, posted: dict[tuple[int, int], Message]) -> None:
        group = Group("local", "local", list(range(member.size)))
        super().__init__(None, member.place, group, member.transfer)
        self._posted = posted

    def _post_to_others(self, ranks: list[int], message: Message) -> None:
        self._posted.update({(self._rank, rank): message for rank in ranks})

    def _fetch(self, sender: int) -> Message | None:
        return self._posted.get((sender, self._rank))


def run_collective(recording: Recording, members: list[Member]) -> None:
    """Each GPU's end follows the start of those whose data it takes."""
    timeline, first = recording.timeline, members[0]
    places = sorted(member.place for member in members)
    if places != list(range(first.size)) or first.transfer.point_to_point:
        recording.forbid_safe("gives NCCL calls of its own GPUs that are not one collective")
        return
    posted: dict[tuple[int, int], Message] = {}
    exchanges = [_LocalExchange(member, posted) for member in members]
    starts = {member.place: timeline.record(member.stream, "implicit") for member in members}
    for member, exchange in zip(members, exchanges, strict=True):
        # Its input may be read, and its output written, before its peers have come.
        timeline.work(member.transfer.kind, member.stream, [use.access for use in member.uses])
        for sender in exchange.senders:
            if sender != member.place:
                timeline.wait_event(member.stream, starts[sender], "implicit")
    ranges = [use.range for member in members for use in member.uses]  # so the steps keep order
    for mode in "rw":
        for member, exchange in zip(members, exchanges, strict=True):
            uses = [use for use in member.uses if use.mode == mode]
            step = exchange.send if mode == "r" else exchange.receive
            run = functools.partial(step, [use.values for use in uses])
            recording.tasks.add(Task(run, ranges, timeline.end_of(member.stream)))
