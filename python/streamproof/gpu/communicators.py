"""NCCL's communicators. It is told no global ranks, so they come from PyTorch's current call."""

import contextlib
import itertools
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from streamproof.dispatch import unrecorded
from streamproof.groups import Group
from streamproof.job import Wait
from streamproof.patches import AnyFunction
from streamproof.recording import Recording
from streamproof.tensors import CPU
from streamproof.transfers import Transfer

_NO_COLOR = -1


@dataclass(eq=False)
class Call:
    """A `c10d` operator, or the making of a process group."""

    group: Group
    kind: str | None = None
    pair: Group | None = None  # of a lone send or receive, which may get a communicator of its own


class _Context(threading.local):
    call: Call | None = None


class Communicators:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._groups = recording.groups
        self._context = _Context()
        self._by_handle: dict[int, Group] = {}
        self._handles = itertools.count(1)
        self._made: Counter[Group] = Counter()

    def __getitem__(self, handle: int) -> Group:
        return self._by_handle[handle]

    @property
    def call(self) -> Call | None:
        return self._context.call

    @contextlib.contextmanager
    def inside(self, call: Call | None) -> Iterator[None]:
        outer, self._context.call = self._context.call, call
        try:
            yield
        finally:
            self._context.call = outer

    def reports(self) -> dict[str, tuple[int, AnyFunction]]:
        return {
            "unique_id": (0, lambda: 1),
            "connect": (3, self._connect),
            "split": (3, self._split),
            "size": (1, lambda handle: len(self[handle].members)),
            "index": (1, lambda handle: self[handle].members.index(self._recording.world.rank)),
        }

    def lacks_members(self) -> bool:
        """Whether the current call is with ranks that are not recorded."""
        call, job = self.call, self._recording.job
        members = [] if call is None else (call.pair or call.group).members
        return job is not None and job.recorded(members) != members

    def log_stop_in_store(self) -> bool:
        """A rank waits there for the id of a new communicator, before NCCL hears of it."""
        call = self.call
        if call is not None:
            self._groups.log_connection(call.pair or call.group)
        return call is not None

    def _connect(self, _id: int, size: int, index: int) -> int:
        world, call = self._recording.world, self.call
        known = [] if call is None else [call.pair, call.group]
        group = next((group for group in known if group and len(group.members) == size), None)
        if group is None and (size, index) in ((world.ranks, world.rank), (1, 0)):
            group = self._groups.named(
                "nccl", "nccl", list(range(size)) if size > 1 else [world.rank]
            )
        if group is None:
            raise RuntimeError(
                "a communicator was made outside torch.distributed, of unknown ranks"
            )
        self._meet(group, [])
        return self._add(group)

    def _split(self, parent: int, color: int, key: int) -> int:
        old = self[parent]
        choices = zip(self._meet(old, [color, key]), old.members, strict=True)
        ordered = sorted(choices, key=lambda choice: choice[0][1])
        members = [rank for choice, rank in ordered if choice[0] == color]
        if color == _NO_COLOR:
            return 0
        call = self.call
        known = [] if call is None else [call.pair, call.group]
        group = next((group for group in known if group and group.members == members), None)
        job = self._recording.job
        if call is not None and job is not None and job.recorded(old.members) != old.members:
            group = call.pair or call.group  # the colors of the other ranks are made up
        return self._add(group or self._groups.named("group", f"{old.key}.split", members))

    def _add(self, group: Group) -> int:
        """A process group has a communicator for each GPU that it is used on."""
        self._made[group] += 1
        handle = next(self._handles)
        first = self._made[group] == 1
        self._by_handle[handle] = (
            group if first else self._groups.twin(group, str(self._made[group]))
        )
        return handle

    def _meet(self, group: Group, own: list[int]) -> list[list[int]]:
        """Blocks the host until every member has come, and gives each one's numbers."""
        self._groups.log_connection(group)
        with unrecorded():
            given = torch.tensor([*own, 0], device=CPU)
            taken = given.repeat(len(group.members), 1)
        transfer = Transfer("all_gather", [given], [taken], count=taken.numel())
        exchange = self._recording.exchange(self._groups.twin(group, "connect"), transfer)
        exchange.send()
        assert self._recording.job is not None
        self._recording.job.wait(exchange.has_arrived, Wait.HOST)
        exchange.receive()
        return taken.tolist()
