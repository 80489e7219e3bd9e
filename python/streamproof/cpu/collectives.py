"""Puts communication on streams, and keeps its tensors alive, as ProcessGroupNCCL does."""

import sys
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from torch._ops import OpOverload

from streamproof import made_up, transfers
from streamproof.cpu.accesses import Accesses
from streamproof.cpu.current_stream import CurrentStream
from streamproof.cpu.handles import StreamHandle, Waits
from streamproof.cpu.memory import Memory, Place
from streamproof.dispatch import Arguments, Options
from streamproof.gloo import Gloo
from streamproof.groups import Group, process_group
from streamproof.handles import Handle
from streamproof.job import Wait
from streamproof.recording import Recording
from streamproof.tensors import CPU, parts_of_sparse, tensors_in
from streamproof.timeline import Role
from streamproof.transfers import Transfer

# Up to 2.7 the synchronous forms of these hold their tensors, and all else uses record_stream.
_HELD_BEFORE_2_8 = ("_allgather_base_", "_reduce_scatter_base_", "scatter_")
# These functional collectives clone their input on the current stream, and work in place on that.
_ON_A_CLONE = ("all_reduce", "all_reduce_coalesced", "broadcast")


@dataclass
class _Call:
    group: Group
    transfers: list[Transfer] = field(default_factory=list)
    asynchronous: bool = True
    holds_before_2_8: bool = False


def _moves_objects() -> bool:
    """Pickles are padded to the longest rank's, which a rank that runs apart cannot know."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__name__", "").startswith(
        ("streamproof", "torch", "contextlib")
    ):
        if frame.f_code.co_name.endswith(("_object", "_object_list")):
            return True
        frame = frame.f_back
    return False


class Collectives:
    def __init__(
        self,
        recording: Recording,
        current: CurrentStream,
        memory: Memory,
        accesses: Accesses,
        *,
        before_2_8: bool,
    ) -> None:
        self._recording = recording
        self._timeline = recording.timeline
        self._current = current
        self._memory = memory
        self._accesses = accesses
        self._before_2_8 = before_2_8
        self._waits = Waits(recording.timeline, current, memory)
        self._gloo = Gloo(recording, memory)
        self._streams: dict[Group, int] = {}
        self._connected: set[Group] = set()
        self._batch: list[_Call] | None = None
        self._unwaited: dict[int, Handle] = {}  # of functional collectives, by their result's block
        self.backends: dict[str, str] = {}  # what the script has asked for, by each group's key
        self.eager = False  # the group was bound to a device, so sends use its own communicator

    def close(self) -> None:
        self._unwaited.clear()

    def connect(self, group: Group) -> None:
        if group not in self._connected:
            self._connected.add(group)
            self._recording.groups.log_connection(group)

    def start_batch(self) -> None:
        self._batch = []

    def end_batch(self) -> Handle | None:
        calls, self._batch = self._batch or [], None
        if not calls:
            return None
        moved = [transfer for call in calls for transfer in call.transfers]
        return self._issue(_Call(calls[0].group, moved, calls[0].asynchronous))

    def dispatch(self, op: OpOverload, args: Arguments, kwargs: Options) -> Any:
        name = op._schema.name.partition("::")[2]
        arguments = self._recording.callers.arguments(op, args, kwargs)
        if name.startswith("wait_tensor"):
            for tensor in tensors_in(args):
                if (
                    handle := self._unwaited.pop(tensor.untyped_storage()._cdata, None)
                ) is not None:
                    handle.wait()
        if transfers.kind_of(name) is None:
            if name == "batch_p2p_ops":
                self._recording.log.caveat(f"{op.name()} is not recorded", forbids_safe=True)
            return op(*args, **kwargs)
        if op.namespace == "c10d":
            return self._recording.callers.result(op, args, self._dispatch_c10d(name, arguments))
        result = op(*args, **kwargs)
        self._dispatch_functional(op, name, arguments, result)
        return result

    def _dispatch_c10d(self, name: str, arguments: Options) -> Handle | None:
        call = self._prepare(arguments["process_group"], name, arguments, None)
        if self._is_on_host(call):
            return self._gloo.issue(call.group, call.transfers, arguments)
        if name == "recv_any_source_":
            self._recording.forbid_safe("receives from any rank, which NCCL cannot do")
            return None
        call.asynchronous = bool(arguments.get("async_op", arguments.get("asyncOp", True)))
        call.holds_before_2_8 = name in _HELD_BEFORE_2_8
        if self._batch is not None:
            self._batch.append(call)
            return None
        peer = call.transfers[0].peer
        if call.transfers[0].point_to_point and peer is not None and not self.eager:
            call.group = self._recording.groups.pair(call.group, self._recording.world.rank, peer)
        return self._issue(call)

    def _dispatch_functional(
        self, op: OpOverload, name: str, arguments: Options, result: Any
    ) -> None:
        memory = self._memory
        source = memory.block_of(next(tensors_in(list(arguments.values()))))
        for tensor in tensors_in(result):
            if memory.find(tensor) is None:
                memory.adopt(tensor, source.place, source.device, name)
        if name in _ON_A_CLONE:
            given = next(iter(arguments))
            for pair in zip(tensors_in(result), tensors_in(arguments[given]), strict=True):
                uses = [(mode, t, memory.block_of(t)) for mode, t in zip("wr", pair, strict=True)]
                self._accesses.log_copy("clone", uses, non_blocking=False)
            arguments[given] = result
        call = self._prepare(arguments["group_name"], name, arguments, result)
        call.asynchronous = op.namespace != "_dtensor"
        on_host = self._is_on_host(call)
        handle = self._gloo.issue(call.group, call.transfers, {}) if on_host else self._issue(call)
        if call.asynchronous:
            for tensor in tensors_in(result):
                self._unwaited[tensor.untyped_storage()._cdata] = handle
            return
        handle.wait()
        made_up.mark(map(memory.block_of, tensors_in(result)), f"{op.name()} is not computed")

    def _prepare(self, given: Any, name: str, arguments: Options, result: Any) -> _Call:
        group = self._recording.groups.of(process_group(given))
        moved = transfers.parse(name, arguments, result, group.members, self._recording.world.rank)
        for transfer in moved if self._recording.job is None else ():
            if _moves_objects():
                transfer.count = None
            if transfer.count is None:
                transfer.splits = None  # they may come from values that were made up
        if self._memory.cpu_is_device:
            for block in (self._memory.block_of(t) for each in moved for t in each.tensors):
                if block.place is Place.PAGEABLE:
                    self._memory.promote(block, CPU)
        return _Call(group, moved)

    def _is_on_host(self, call: _Call) -> bool:
        """Such a collective is Gloo's: it follows no stream, and its wait blocks the host."""
        blocks = [
            self._memory.block_of(parts_of_sparse(t)[-1])
            for each in call.transfers
            for t in each.tensors
        ]
        is_gloo = self.backends.get(call.group.key) == "gloo" and not self._memory.cpu_is_device
        if any(block.place is Place.DEVICE for block in blocks):
            if is_gloo:
                self._recording.forbid_safe("gives GPU tensors to Gloo, which is recorded as NCCL")
            return False
        return bool(blocks) or is_gloo

    def _issue(self, call: _Call) -> Handle:
        timeline, memory, group = self._timeline, self._memory, call.group
        self.connect(group)
        tensors = [tensor for transfer in call.transfers for tensor in transfer.tensors]
        gpu = memory.block_of(tensors[0]).device.index if tensors else None
        stream = caller = self._current.on(gpu)
        if call.asynchronous or self._before_2_8:
            if group not in self._streams:
                number = 0 if gpu is None else timeline.gpu_number(gpu)
                self._streams[group] = timeline.new_stream(f"{group.name}.stream", number)
            stream = self._streams[group]
            timeline.wait_stream(stream, caller, "implicit")
        self._communicate(call, stream)

        end = None if stream == caller else timeline.record(stream, "implicit")
        role: Role = "explicit" if call.asynchronous else "implicit"
        outputs = [tensor for transfer in call.transfers for tensor in transfer.outputs]
        handle = StreamHandle(self._waits, gpu, end, outputs, role)
        handle.is_barrier = call.transfers[0].kind == "barrier"
        is_held = call.holds_before_2_8 and not call.asynchronous
        if end is not None and (
            call.transfers[0].point_to_point or (self._before_2_8 and not is_held)
        ):
            self._waits.protect(tensors, stream)
        elif end is not None:
            handle.held = tensors
        return handle

    def _communicate(self, call: _Call, stream: int) -> None:
        """The values are exchanged at once. Where that would stall the job, they are made up."""
        recording, described, exchanges = self._recording, [], []
        for transfer in call.transfers:
            read = [use for t in transfer.inputs if (use := self._memory.share("r", t))]
            written = [use for t in transfer.outputs if (use := self._memory.share("w", t))]
            described.append(transfer.describe([access for access, _ in read + written]))
            exchanges.append((recording.exchange(call.group, transfer), written))
            exchanges[-1][0].send(block for _, block in read)
        self._timeline.communicate(stream, recording.groups.declare(call.group), described)
        for transfer in call.transfers:
            recording.expect_peers(call.group, transfer, self._timeline.end_of(stream))
        for exchange, written in exchanges:
            if recording.job is not None and not recording.job.wait(
                exchange.has_arrived, Wait.VALUE
            ):
                recording.tasks.stalled.append(self._timeline.end_of(stream))
            exchange.receive(block for _, block in written)
