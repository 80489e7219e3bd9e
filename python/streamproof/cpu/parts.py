"""The parts of the CPU recorder, as the functions that it puts into PyTorch find them."""

from typing import cast

import torch

from streamproof import current
from streamproof.cpu.accesses import Accesses
from streamproof.cpu.autograd import Autograd
from streamproof.cpu.collectives import Collectives
from streamproof.cpu.current_stream import USE_CUDA_WHEEL, CurrentStream
from streamproof.cpu.memory import Memory
from streamproof.cpu.numpy_arrays import NumpyArrays
from streamproof.cpu.operations import Operations
from streamproof.job import Job
from streamproof.log import Log
from streamproof.recording import Apart, Recording


class Parts(Recording):
    def __init__(self, log: Log, world: Job | Apart, modelled: tuple[int, int]) -> None:
        super().__init__(log, world)
        self.current = CurrentStream(self)
        self.memory = Memory(self, self.current)
        self.arrays = NumpyArrays(self)
        self.accesses = Accesses(self, self.current, self.memory, self.arrays)
        self.autograd = Autograd(self.timeline, self.current, self.memory)
        self.collectives = Collectives(
            self, self.current, self.memory, self.accesses, before_2_8=modelled < (2, 8)
        )
        self.operations = Operations(
            self, self.memory, self.accesses, self.autograd, self.collectives
        )
        self.script_made_streams = False
        self.gpus_of_streams: set[int] = set()

    def note_unseen(self, what: str) -> None:
        self.forbid_safe(f"{what}; {USE_CUDA_WHEEL}")

    def note_streams_of(self, device: torch.device | None) -> None:
        self.gpus_of_streams.add(self.memory.gpu(device).index)


def parts() -> Parts:
    return cast(Parts, current.session())
