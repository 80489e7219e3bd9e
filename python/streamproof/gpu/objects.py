"""Which of the recording's streams and blocks PyTorch's objects are."""

from collections.abc import Hashable
from typing import Any

import torch

from streamproof.gpu.memory import Memory
from streamproof.gpu.streams import Streams, resolved
from streamproof.timeline import Timeline
from streamproof.variables import is_a


class Objects:
    def __init__(self, timeline: Timeline, streams: Streams, memory: Memory) -> None:
        self._timeline = timeline
        self._streams = streams
        self._memory = memory

    def stream_key(self, value: Any) -> Hashable | None:
        if not is_a(value, torch.cuda.Stream):
            return None
        return resolved(value.cuda_stream, value.device_index)

    def stream_number(self, key: int) -> int | None:
        return self._streams.known(key)

    def block_number(self, tensor: torch.Tensor) -> int | None:
        try:
            block = self._memory.find(tensor.data_ptr())
        except RuntimeError:  # a wrapper of `torch.func` has no address
            return None
        return None if block is None else block.id

    def uses_current_gpu_only(self) -> bool:
        return torch.cuda.is_initialized() and self._timeline.gpus == {torch.cuda.current_device()}
