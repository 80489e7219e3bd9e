"""The communicators of one rank."""

import hashlib
import itertools
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from streamproof.log import Log
from streamproof.timeline import Names, Timeline
from streamproof.transfers import Transfer


@dataclass(eq=False)
class Group:
    name: str
    key: str  # with the members, it names the communicator on every rank
    members: list[int]
    id: int | None = None  # None until the log has it
    turns: Counter[str] = field(default_factory=Counter)  # the calls so far, for each channel

    def __post_init__(self) -> None:
        self.digest = hashlib.sha256(f"{self.key} {self.members}".encode()).hexdigest()[:16]

    def next_key(self, counter: str, channel: str) -> str:
        """What the next values on a channel are posted under."""
        return f"{self.digest}-{channel}-{self.turns[f'{counter} {channel}'] + 1}"

    def take_key(self, counter: str, channel: str) -> str:
        key = self.next_key(counter, channel)
        self.turns[f"{counter} {channel}"] += 1
        return key


def process_group(group: Any) -> dist.ProcessGroup:
    """From any of the ways in which an operator names one."""
    if isinstance(group, torch.ScriptObject):
        return dist.ProcessGroup.unbox(group)
    return group if isinstance(group, dist.ProcessGroup) else c10d._resolve_process_group(group)


class Groups:
    def __init__(self, log: Log, timeline: Timeline) -> None:
        self._log = log
        self._timeline = timeline
        self._groups: dict[tuple[str, tuple[int, ...]], Group] = {}
        self._names = Names()
        self._ids = itertools.count()
        self._connecting: int | None = None

    def named(self, name: str, key: str, members: list[int]) -> Group:
        identity = (key, tuple(members))
        if identity not in self._groups:
            self._groups[identity] = Group(self._names.unique(name), key, members)
        return self._groups[identity]

    def described(self, description: str | None, key: str, members: list[int]) -> Group:
        name = {"default_pg": "world", "undefined": None}.get(description or "", description)
        return self.named(name or "group", key, members)

    def of(self, group: dist.ProcessGroup) -> Group:
        members = dist.get_process_group_ranks(group)
        return self.described(getattr(group, "group_desc", None), group.group_name, members)

    def pair(self, parent: Group, rank: int, peer: int) -> Group:
        """A lone send or receive gets a communicator and a stream for its two ranks."""
        return self.named(f"{parent.name}.pair({peer})", f"{parent.key}.pair", sorted({rank, peer}))

    def twin(self, group: Group, purpose: str) -> Group:
        """Another communicator of the same members."""
        return self.named(f"{group.name}.{purpose}", f"{group.key}.{purpose}", group.members)

    def declare(self, group: Group) -> int:
        if group.id is None:
            number = next(self._ids)
            self._log.write("group", number, group.name, group.key, group.members)
            group.id = number
        return group.id

    def log_connection(self, group: Group) -> None:
        """NCCL blocks the host in making a communicator, until every member has come to it."""
        if len(group.members) == 1:
            return
        if self._connecting is None:
            self._connecting = self._timeline.new_stream("connecting", None)
        barrier = Transfer("barrier", count=0).describe([])
        twin = self.declare(self.twin(group, "connect"))
        self._timeline.communicate(self._connecting, twin, [barrier])
        self._timeline.sync_stream(self._connecting, "implicit")
