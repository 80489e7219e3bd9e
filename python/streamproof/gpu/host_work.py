"""The host's own work on memory that a copy or Gloo may have."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import torch

from streamproof import made_up
from streamproof.gpu.guards import Guards
from streamproof.gpu.memory import Memory
from streamproof.recording import Recording
from streamproof.tensors import has_memory
from streamproof.timeline import HOST

Result = TypeVar("Result")


class HostWork:
    def __init__(self, recording: Recording, memory: Memory, guards: Guards) -> None:
        self._recording = recording
        self._memory = memory
        self._guards = guards

    def run(
        self, name: str, operands: Iterable[tuple[str, torch.Tensor]], work: Callable[[], Result]
    ) -> Result:
        if not self._memory.host_blocks:
            return work()
        found = (self._memory.use(mode, t) for mode, t in operands if mode and has_memory(t))
        uses = [use for use in found if use is not None and use.block.stream == HOST]
        if not uses:
            return work()
        recording, ranges = self._recording, [use.range for use in uses]
        recording.timeline.work(name, HOST, [use.access for use in uses])
        recording.tasks.finish(ranges)
        why = made_up.reason_in(use.block for use in uses if use.mode != "w")
        made_up.note_host_read(recording.log, recording.sites.here(), why)
        with self._guards.lifted(ranges):
            return work()

    def read(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        """Its values as they are now."""
        return self.run(name, [("r", tensor)], tensor.clone)
