"""Which of the recording's streams and blocks PyTorch's objects are."""

from collections.abc import Hashable
from typing import Any

import torch

from streamproof.cpu.memory import Memory
from streamproof.cpu.streams import Stream
from streamproof.timeline import Timeline
from streamproof.variables import is_a


class Objects:
    def __init__(self, timeline: Timeline, memory: Memory) -> None:
        self._timeline = timeline
        self._memory = memory

    def stream_key(self, value: Any) -> Hashable | None:
        """Comparing two streams would give them their numbers, and the `id` keeps it from that."""
        if not is_a(value, Stream):
            return None
        stream: Stream = value
        return stream.number_in(self._timeline) if stream.is_alias else (id(stream), stream)

    def stream_number(self, key: int | tuple[int, Stream]) -> int | None:
        return key if isinstance(key, int) else key[1].number_in(self._timeline)

    def block_number(self, tensor: torch.Tensor) -> int | None:
        block = self._memory.find(tensor)
        return None if block is None else block.id

    def uses_current_gpu_only(self) -> bool:
        return self._memory.gpus == {self._memory.device_index}
