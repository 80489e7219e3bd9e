"""Communication of host tensors, as Gloo does it: in the background, and in no order."""

import dataclasses
import functools
from datetime import timedelta
from typing import Any, Protocol

import torch

from streamproof import made_up
from streamproof.dispatch import Options
from streamproof.groups import Group
from streamproof.handles import Handle, finished_future
from streamproof.hosts import Moment
from streamproof.job import Wait
from streamproof.recording import Recording
from streamproof.tasks import Task
from streamproof.timeline import HOST, Access, Event, Role
from streamproof.transfers import Transfer

_MAX_UNWAITED = 256


class HostMemory(Protocol):
    def share(self, mode: str, tensor: torch.Tensor) -> tuple[Access, made_up.Holder] | None:
        """From now on the host's own accesses to this tensor are logged. None if it is empty."""


class HostHandle(Handle):
    source = 0  # of a receive, within its group

    def __init__(self, recording: Recording, end: Event, moved: list[Transfer]) -> None:
        outputs = [tensor for transfer in moved for tensor in transfer.outputs]
        super().__init__(recording.timeline, end, outputs, "explicit")
        self._recording = recording
        self._moved = moved
        self._issued_at = recording.sites.here()

    def wait(self, timeout: timedelta | None = None) -> bool:
        if self._recording.sites.here() is not self._issued_at and _numpy_has_any(self._moved):
            self._recording.forbid_safe(
                "waits for Gloo on memory that NumPy shares; what the array did is unseen"
            )
        self.timeline.sync_event(self.end, self.role_here())
        return True

    def role_here(self) -> Role:
        return self.role if self._recording.sites.here().names_ordering else "implicit"

    def get_future(self) -> "torch.futures.Future[Any]":
        self._recording.forbid_safe(
            "takes a future of Gloo, which is recorded as waited for at once"
        )
        self.wait()
        return finished_future(self.outputs)

    def _source_rank(self) -> int:
        return self.source


def _numpy_has_any(moved: list[Transfer]) -> bool:
    tensors = (tensor for transfer in moved for tensor in transfer.tensors)
    return any(not (t.untyped_storage().resizable() or t.is_pinned()) for t in tensors)


class Gloo:
    def __init__(self, recording: Recording, memory: HostMemory) -> None:
        self._recording = recording
        self._timeline = recording.timeline
        self._memory = memory
        self._streams: dict[int, Group] = {}  # each with the group of its latest call
        self._latest: dict[Group, Moment] = {}  # collective of each group

    def issue(self, parent: Group, moved: list[Transfer], arguments: Options) -> HostHandle:
        if any(tensor.is_sparse for tensor in moved[0].tensors):
            return self._issue_sparse(parent, moved[0], arguments)
        group = self._recording.groups.twin(parent, "gloo")
        if moved[0].point_to_point:
            group = self._recording.groups.twin(group, f"tag{arguments.get('tag', 0)}")
        if moved[0].kind == "recv" and moved[0].peer is None:
            moved[0].peer = self._first_sender(group)
        stream = self._idle_stream(group, HOST)
        for other, latest in self._streams.items() if moved[0].kind == "barrier" else ():
            if latest is group and not self._has_waited(HOST, other):
                self._timeline.wait_stream(stream, other, "implicit")

        described, tasks = [], []
        for transfer in moved:
            read = [use for t in transfer.inputs if (use := self._memory.share("r", t))]
            written = [use for t in transfer.outputs if (use := self._memory.share("w", t))]
            described.append(transfer.describe([access for access, _ in read + written]))
            exchange = self._recording.exchange(group, transfer)
            exchange.send(block for _, block in read)
            tasks.append((exchange, functools.partial(exchange.receive, [b for _, b in written])))
        self._timeline.communicate(stream, self._communicator(group, moved[0]), described)
        for transfer in moved:
            self._recording.expect_peers(group, transfer, self._timeline.end_of(stream))
        for exchange, receive in tasks:
            self._recording.tasks.add(Task(receive, (), self._timeline.end_of(stream), exchange))

        end = self._timeline.record(stream, "implicit")
        handle = HostHandle(self._recording, end, moved)
        if moved[0].peer is not None:
            handle.source = group.members.index(moved[0].peer)
        return handle

    def _issue_sparse(self, parent: Group, transfer: Transfer, arguments: Options) -> HostHandle:
        self._recording.forbid_safe(
            "gives Gloo a sparse tensor, and is recorded as waiting at once"
        )
        (sparse,) = transfer.inputs
        dense = [sparse.to_dense()]
        handle = self.issue(
            parent, [dataclasses.replace(transfer, inputs=dense, outputs=dense)], arguments
        )
        handle.wait()
        handle.outputs = [sparse.copy_(dense[0].to_sparse(sparse.sparse_dim()))]
        return handle

    def _communicator(self, group: Group, transfer: Transfer) -> int:
        """The calls of one communicator keep their order, so each call of Gloo gets its own."""
        groups, rank = self._recording.groups, self._recording.world.rank
        if transfer.point_to_point:
            ends = (rank, transfer.peer) if transfer.kind == "send" else (transfer.peer, rank)
            return groups.declare(groups.twin(group, "{}-to-{}".format(*ends)))
        hosts = self._timeline.hosts
        if (
            group in self._latest
            and len(group.members) > 1
            and not hosts.follows(self._latest[group])
        ):
            self._recording.forbid_safe(
                "uses a Gloo group after another thread, with no hand-off between; ranks that "
                "issue the two in different orders may hang or mix their data"
            )
        self._latest[group] = hosts.now()
        group.turns["call"] += 1
        return groups.declare(
            Group(group.name, f"{group.key}.{group.turns['call']}", group.members)
        )

    def _has_waited(self, waiter: int, stream: int) -> bool:
        return self._timeline.has_waited(waiter, self._timeline.end_of(stream))

    def _idle_stream(self, group: Group, caller: int) -> int:
        """One whose earlier calls would come before this one in any case."""
        idle = (
            s for s in self._streams if self._has_waited(HOST, s) or self._has_waited(caller, s)
        )
        stream = next(idle, None)
        if stream is None and len(self._streams) >= _MAX_UNWAITED:
            self._recording.forbid_safe(f"leaves more than {_MAX_UNWAITED} calls of Gloo unwaited")
            stream = next(iter(self._streams))
        elif stream is None:
            stream = self._timeline.new_stream("gloo", None)
        self._streams[stream] = group
        return stream

    def _first_sender(self, group: Group) -> int:
        recording = self._recording
        recording.forbid_safe(
            "receives from any rank, and only one order of the senders is recorded"
        )
        others = [rank for rank in group.members if rank != recording.world.rank]
        job = recording.job
        if job is None:
            return others[0]

        def senders() -> list[int]:
            keys = (group.next_key("recv", f"{rank}-to-{job.rank}") for rank in others)
            return [rank for rank, key in zip(others, keys, strict=True) if job.posted(key, rank)]

        job.wait(lambda: bool(senders()), Wait.VALUE)
        return (senders() or others)[0]
