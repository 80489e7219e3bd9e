"""Streams and events, for `torch.cuda`, `torch.cpu` and `torch.accelerator` alike."""

import weakref
from types import TracebackType
from typing import Any

import torch

from streamproof.cpu.parts import parts
from streamproof.cpu.placement import as_device
from streamproof.timeline import DEFAULT, Timeline
from streamproof.timeline import Event as Record


class Stream:
    is_alias = False  # `current_stream()` gives a new object each time

    def __init__(self, device: object = None, priority: int = 0, **_options: object) -> None:
        parts().script_made_streams = True
        parts().note_streams_of(as_device(device))
        self.priority = priority
        self._name = parts().sites.here().variable or "stream"
        self._timeline: Timeline | None = None
        self._id = DEFAULT
        self._contexts: list[StreamContext] = []

    @classmethod
    def of(cls, number: int) -> "Stream":
        stream = cls.__new__(cls)
        stream.is_alias = True
        stream.priority = 0
        stream._name = "stream"
        stream._timeline = parts().timeline
        stream._id = number
        stream._contexts = []
        return stream

    @property
    def stream_id(self) -> int:
        """Given on first use in each recording, so that a stream may outlive one."""
        timeline = parts().timeline
        if self._timeline is not timeline and (self._timeline is None or self._id != DEFAULT):
            self._timeline, self._id = timeline, timeline.new_stream(self._name, 0)
        return self._id

    def number_in(self, timeline: Timeline) -> int | None:
        return self._id if self._timeline is timeline else None

    @property
    def device(self) -> torch.device:
        return parts().memory.gpu()

    @property
    def device_index(self) -> int:
        return parts().memory.device_index

    @property
    def cuda_stream(self) -> int:
        parts().note_unseen("takes a raw stream, and work that is put on it is unseen")
        return self.stream_id - DEFAULT

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -3

    def wait_stream(self, stream: "Stream") -> None:
        parts().timeline.wait_stream(self.stream_id, stream.stream_id)

    def wait_event(self, event: "Event") -> None:
        event.wait(self)

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def synchronize(self) -> None:
        parts().timeline.sync_stream(self.stream_id)

    def query(self) -> bool:
        timeline = parts().timeline
        return timeline.query(timeline.tail(self.stream_id))

    def is_capturing(self) -> bool:
        return False

    def __enter__(self) -> "Stream":
        self._contexts.append(StreamContext(self))
        self._contexts[-1].__enter__()
        return self

    def __exit__(self, *_error: object) -> None:
        self._contexts.pop().__exit__(None, None, None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and self.stream_id == other.stream_id

    def __hash__(self) -> int:
        return self.stream_id

    def __repr__(self) -> str:
        return f"<virtual stream {self._name}>"


class ExternalStream(Stream):
    def __init__(self, stream_ptr: int, device: object = None, **options: Any) -> None:
        super().__init__(device, **options)
        parts().note_unseen("wraps a stream of C++ code, whose own work is unseen")


class CpuStream(Stream):
    """Making one says that the script's CPU tensors are meant as device tensors."""

    def __init__(self, priority: int = -1) -> None:
        parts().memory.use_cpu_as_device()
        super().__init__(priority=priority)


class Event:
    def __init__(self, enable_timing: object = False, *_flags: object, **_options: object) -> None:
        self._for_timing = enable_timing is True
        self._record: Record | None = None
        self._timeline: weakref.ref[Timeline] | None = None

    def _latest(self) -> Record | None:
        ours = self._timeline is not None and self._timeline() is parts().timeline
        return self._record if ours else None

    @property
    def device(self) -> torch.device | None:
        return None if self._record is None else parts().memory.gpu()

    def record(self, stream: Stream | None = None) -> None:
        timeline = parts().timeline
        self._record = timeline.record((stream or current_stream()).stream_id)
        self._timeline = weakref.ref(timeline)

    def wait(self, stream: Stream | None = None) -> None:
        parts().timeline.wait_event((stream or current_stream()).stream_id, self._latest())

    def synchronize(self) -> None:
        parts().timeline.sync_event(self._latest(), "timer" if self._for_timing else "explicit")

    def query(self) -> bool:
        record = self._latest()
        return record is None or parts().timeline.query(record)

    def elapsed_time(self, end_event: "Event") -> float:
        return 1.0  # nominal, and not zero, since callers divide by it


class CpuEvent(Event):
    def __init__(self, *flags: object, **options: object) -> None:
        parts().memory.use_cpu_as_device()
        super().__init__(*flags, **options)


class StreamContext:
    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream
        self._before = DEFAULT

    def __enter__(self) -> None:
        if self.stream is not None:
            self._before = parts().current.id
            set_stream(self.stream)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self.stream is not None:
            parts().current.switch(self._before)


def current_stream(device: object = None) -> Stream:
    parts().note_streams_of(as_device(device))
    return Stream.of(parts().current.id)


def default_stream(device: object = None) -> Stream:
    parts().note_streams_of(as_device(device))
    return Stream.of(DEFAULT)


def set_stream(stream: Stream | None) -> None:
    if stream is not None:
        parts().current.switch(stream.stream_id)


def synchronize(device: object = None) -> None:
    parts().timeline.sync_device(parts().memory.gpu(as_device(device)).index)


def synchronize_cpu(device: object = None) -> None:
    if parts().memory.cpu_is_device:
        synchronize(None)
    else:
        parts().timeline.orderings += 1  # in case that `torch.cpu` streams are made later
