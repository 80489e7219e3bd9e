"""Which stream work goes to. Only the thread that began the recording has one."""

import threading
from collections.abc import Callable

from streamproof.recording import Recording
from streamproof.timeline import DEFAULT

USE_CUDA_WHEEL = "PyTorch's CUDA wheel lets the virtual GPU record that"


class CurrentStream:
    def __init__(self, recording: Recording) -> None:
        self._log = recording.log
        self._timeline = recording.timeline
        self._thread = threading.get_ident()
        self._id = DEFAULT
        self.before_use: Callable[[], None] | None = None  # lets backward choose the stream
        self.on_switch: Callable[[int], None] | None = None

    @property
    def id(self) -> int:
        if self.before_use is not None:
            self.before_use()
        return self._id

    def on(self, gpu: int | None) -> int:
        """All streams are taken for the first GPU's. Any other has its default stream alone."""
        if gpu is None or self._timeline.gpu_number(gpu) == 0:
            return self.id
        return self._timeline.default_stream(gpu)

    def switch(self, stream: int) -> None:
        if self.admits_thread() and self.id != stream:
            self._id = stream
            if self.on_switch is not None:
                self.on_switch(stream)

    def is_own_thread(self) -> bool:
        return threading.get_ident() == self._thread

    def admits_thread(self) -> bool:
        """Whether this thread's use of the GPU is recorded. If not, the recording says so."""
        if self.is_own_thread():
            return True
        self._log.caveat(
            "a second Python thread uses the GPU, and its work is not recorded", forbids_safe=True
        )
        return False
