"""Gloo on GPU tensors. It copies them to the host and back, on a stream of its own."""

import dataclasses
import functools
from datetime import timedelta
from typing import Any

import torch

from streamproof.dispatch import Options, unrecorded
from streamproof.gloo import Gloo, HostHandle
from streamproof.gpu.memory import Memory, Use
from streamproof.gpu.streams import Streams
from streamproof.groups import Group
from streamproof.recording import Recording
from streamproof.tasks import Task
from streamproof.tensors import Tensors
from streamproof.timeline import Event
from streamproof.transfers import Transfer


class _Handle(HostHandle):
    """The host waits for the peers, and then the current stream waits for the copy back."""

    def __init__(
        self,
        recording: Recording,
        ends: tuple[Event, Event],
        moved: list[Transfer],
        streams: Streams,
    ) -> None:
        super().__init__(recording, ends[0], moved)
        self._copied = ends[1]
        self._streams = streams
        self._gpu = moved[0].tensors[0].device.index

    def wait(self, timeout: timedelta | None = None) -> bool:
        self.timeline.sync_event(self.end, "implicit")
        self.timeline.wait_event(self._streams.current(self._gpu), self._copied, self.role_here())
        return True


class GlooOnGpu(Gloo):
    def __init__(self, recording: Recording, memory: Memory, streams: Streams) -> None:
        super().__init__(recording, memory)
        self._gpu_memory = memory
        self._gpu_streams = streams

    def issue(self, parent: Group, moved: list[Transfer], arguments: Options) -> HostHandle:
        on_gpu = [tensor for transfer in moved for tensor in transfer.tensors if tensor.is_cuda]
        if not on_gpu or moved[0].kind == "barrier" or on_gpu[0].is_sparse:
            return super().issue(parent, moved, arguments)
        if moved[0].point_to_point:
            raise RuntimeError("Gloo cannot send or receive GPU tensors")
        timeline, group = self._timeline, self._recording.groups.twin(parent, "gloo")
        caller = self._gpu_streams.current(on_gpu[0].device.index)
        stream = self._idle_stream(group, caller)
        read: list[Use] = []
        written: list[Use] = []
        self._gpu_memory.catch_up()
        staged = [
            dataclasses.replace(
                t,
                inputs=self._on_cpu("r", t.inputs, read),
                outputs=self._on_cpu("w", t.outputs, written),
            )
            for t in moved
        ]

        timeline.wait_stream(stream, caller, "implicit")
        for use in read + written:
            timeline.record_stream(use.block.id, stream, "implicit")
        timeline.work("copy_to_host", stream, [use.access for use in read])
        timeline.communicate(
            stream, self._communicator(group, moved[0]), [t.describe([]) for t in moved]
        )
        exchanged = timeline.record(stream, "implicit")
        for exchange in (self._recording.exchange(group, transfer) for transfer in staged):
            for step, uses, awaits in (
                (exchange.send, read, None),
                (exchange.receive, written, exchange),
            ):
                run: Any = functools.partial(step, [use.values for use in uses])
                self._recording.tasks.add(
                    Task(run, [use.range for use in uses], exchanged.point, awaits)
                )
        timeline.work("copy_from_host", stream, [use.access for use in written])
        return _Handle(
            self._recording,
            (exchanged, timeline.record(stream, "implicit")),
            moved,
            self._gpu_streams,
        )

    def _on_cpu(self, mode: str, tensors: Tensors, uses: list[Use]) -> list[torch.Tensor]:
        found = [self._gpu_memory.use(mode, tensor) for tensor in tensors]
        uses += filter(None, found)
        with unrecorded():
            return list(map(self._gpu_memory.on_cpu, tensors, found))
