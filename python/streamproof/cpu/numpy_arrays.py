"""NumPy's arrays over pinned memory. What they do is unseen, so beside a copy it forbids `safe`."""

import weakref
from dataclasses import dataclass
from typing import Any

from streamproof.cpu.current_stream import USE_CUDA_WHEEL
from streamproof.cpu.memory import Block
from streamproof.recording import Recording
from streamproof.timeline import HOST, Point


@dataclass
class _Watched:
    array: Any
    values: bytes  # when the copy was issued
    end: Point


class NumpyArrays:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._timeline = recording.timeline
        self._watched: dict[tuple[int, int], _Watched] = {}
        self._timeline.after_host_wait.append(self.look_for_writes)

    def note_array(self, block: Block, array: Any) -> None:
        block.arrays = [*(old for old in block.arrays if old() is not None), weakref.ref(array)]
        if not all(self._timeline.has_waited(HOST, end) for end in block.copies.items()):
            self._forbid_safe()

    def note_copy(self, block: Block, mode: str, end: Point) -> None:
        """A write through an array shows in the values, and a read does not."""
        block.copies[end[0]] = end[1]
        self.look_for_writes()
        for array in (reference() for reference in block.arrays):
            if array is not None and mode == "r":
                self._watched[id(array), end[0]] = _Watched(array, array.tobytes(), end)
            elif array is not None:
                self._forbid_safe()

    def look_for_writes(self) -> None:
        for key, watched in list(self._watched.items()):
            if watched.array.tobytes() != watched.values:
                self._forbid_safe()
            if self._timeline.has_waited(HOST, watched.end):
                del self._watched[key]

    def _forbid_safe(self) -> None:
        self._recording.log.caveat(
            f"NumPy has pinned memory while a copy may be using it; {USE_CUDA_WHEEL}",
            forbids_safe=True,
        )
