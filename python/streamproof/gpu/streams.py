"""The streams and events that PyTorch's C++ uses, as the library reports them."""

import contextlib
import functools
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch

from streamproof.gpu.captures import SYNC_IN_CAPTURE, Captures
from streamproof.native import Caller
from streamproof.patches import AnyFunction, returning
from streamproof.recording import Recording
from streamproof.timeline import HOST, Event, Point, Role

_DEFAULT_HANDLES = 1 << 8  # recorder/virtual_gpu/cuda.hpp has the layout of a handle
_STATUS_CHECKS = 4  # the `nccl2` back end looks at a handle's events without waiting for them


def resolved(handle: int, gpu: int) -> int:
    """PyTorch gives 0 for the default stream of every GPU."""
    return handle or gpu << 4


def gpu_of(handle: int) -> int:
    return handle >> 4 & 0xF


class _Context(threading.local):
    operator: str | None = None  # whose own C++ is running; it names the streams that it makes
    in_wait_stream = False
    polls: Counter[int] | None = None  # of each event, within a handle's `wait`
    # An event and its stream. If a wait for it comes next, the two are one `wait_stream`.
    held_back: tuple[int, int] | None = None


class Streams:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._timeline = recording.timeline
        self._sites = recording.sites
        self._ids: dict[int, int] = {}
        self._names: dict[int, str] = {}
        self._made: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._events: dict[int, Event | None] = {}  # None: only a capture has recorded it
        self._context = _Context()
        self.captures = Captures(recording)
        self.issue = self.captures.issue
        self.ends_communication: Callable[[Point], bool] = returning(False)
        self.hold: Callable[[Event, int], None] = returning(None)  # for NCCL's watchdog

    def of(self, handle: int) -> int:
        stream = self._ids.get(handle)
        if stream is None:
            if handle < _DEFAULT_HANDLES:
                stream = self._timeline.default_stream(gpu_of(handle))
            else:
                name = self._names.setdefault(handle, self._context.operator or "stream")
                stream = self._timeline.new_stream(name, self._timeline.gpu_number(gpu_of(handle)))
            self._ids[handle] = stream
        return stream

    def name_of(self, handle: int) -> str:
        return self._names.get(handle, "default")

    def is_capturing(self, stream: int) -> bool:
        return self.captures.of(stream) is not None

    def known(self, handle: int) -> int | None:
        return self._ids.get(handle)

    def current(self, gpu: int) -> int:
        return self.of(resolved(torch._C._cuda_getCurrentRawStream(gpu), gpu))

    def of_object(self, stream: torch.Stream) -> int:
        parts = {
            name: getattr(stream, name) for name in ("stream_id", "device_index", "device_type")
        }
        return self.of(resolved(torch.cuda.Stream(**parts).cuda_stream, stream.device_index))

    def is_latest(self, record: Event, event: int) -> bool:
        """PyTorch uses an event again once it is done with it."""
        return self._events.get(event) is record

    @contextlib.contextmanager
    def inside_operator(self, stream_name: str = "stream") -> Iterator[None]:
        outer, self._context.operator = self._context.operator, stream_name
        try:
            yield
        finally:
            self._context.operator = outer
            self.log_held_back_record()

    def reports(self) -> dict[str, tuple[int, AnyFunction]]:
        return {
            "record": (4, self._record),
            "wait": (4, self._wait),
            "query": (2, self._query),
            "query_stream": (1, self._query_stream),
            "sync_event": (3, self._sync_event),
            "sync_stream": (2, self._sync_stream),
            "sync_device": (2, self._sync_device),
        }

    def install(self) -> None:
        patches = self._recording.patches
        patches.wrap(torch.cuda.Stream, "__new__", self._new_stream)
        patches.set(torch.cuda.Stream, "__new__", staticmethod(torch.cuda.Stream.__new__))
        patches.wrap(torch.cuda.Stream, "wait_stream", self._wait_stream)
        patches.wrap(torch.cuda.Event, "wait", self._wait_event)
        patches.wrap(torch.distributed.Work, "wait", self._wait_handle)
        # Nominal, and not zero, since callers divide by it. The real one polls its two events.
        patches.set(torch.cuda.Event, "elapsed_time", returning(1.0))

    def _role(self, caller: int, otherwise: Role) -> Role:
        """Explicit if the script's own line asks for it. Backward's waits have the script's too."""
        by_engine = caller == Caller.INTERNAL and torch._C._current_graph_task_id() >= 0
        asked = self._sites.here().names_ordering and not by_engine and not self._context.operator
        return "explicit" if asked else otherwise

    def _host_role(self, caller: int) -> Role:
        if caller == Caller.HANDLE_WAIT or self._context.polls is not None:
            return "blocking"
        return self._role(caller, "implicit" if caller == Caller.SCRIPT else "blocking")

    def log_held_back_record(self) -> None:
        if self._context.held_back is not None:
            (event, stream), self._context.held_back = self._context.held_back, None
            self._events[event] = self._timeline.record(stream, "implicit")

    def _record(self, event: int, handle: int, caller: int, is_external: int) -> bool:
        """True if NCCL's watchdog must hear "not ready" of it."""
        self.log_held_back_record()
        stream = self.of(handle)
        if is_external and self.is_capturing(stream):
            self.issue(stream, (), functools.partial(self._record_external, event))
            self._events.setdefault(event, None)
            return False
        if self.captures.record(event, stream):
            self._events[event] = None
            return False
        is_end = self.ends_communication(self._timeline.end_of(stream))
        if self._context.in_wait_stream or (self._context.operator and not is_end):
            self._context.held_back = (event, stream)
            return False
        role, before = self._role(caller, "implicit"), self._events.get(event)
        record = self._events[event] = self._timeline.record(stream, role, before)
        if is_end:
            self.hold(record, event)
        return is_end

    def _record_external(self, event: int, stream: int) -> None:
        self._events[event] = self._timeline.record(stream, "implicit")

    def _wait_external(self, event: int, stream: int) -> None:
        self._timeline.wait_event(stream, self._events.get(event), "implicit")

    def _wait(self, event: int, handle: int, caller: int, is_external: int) -> None:
        if self.captures or self.captures.holds(event):
            self.log_held_back_record()
            stream = self.of(handle)
            if is_external and self.is_capturing(stream):
                self.issue(stream, (), functools.partial(self._wait_external, event))
                return
            if self.captures.wait(event, stream, handle):
                return
        role, held_back = self._role(caller, "implicit"), self._context.held_back
        if held_back is not None and held_back[0] == event:
            self._context.held_back = None
            self._events.pop(event, None)
            self._timeline.wait_stream(self.of(handle), held_back[1], role)
        else:
            self._timeline.wait_event(self.of(handle), self._events.get(event), role)

    def _query(self, event: int, caller: int) -> int:
        """1 if it is done and 0 if not. With -1 the library answers as it does the watchdog."""
        self.log_held_back_record()
        polls, record = self._context.polls, self._events[event]
        if record is None:
            if self.captures.holds(event) and caller == Caller.SCRIPT and polls is None:
                self.captures.refuse("queries an event that a graph has captured")
            return 1
        if caller != Caller.HANDLE_WAIT and polls is None:
            return -1 if self._context.operator else self._timeline.query(record)
        if caller != Caller.HANDLE_WAIT and polls is not None:
            polls[event] += 1
            if polls[event] <= _STATUS_CHECKS:
                return self._timeline.has_waited(HOST, record.point)
        self._timeline.sync_event(record, "blocking")  # it polls until it is done
        return 1

    def _query_stream(self, stream: int) -> bool:
        if self.is_capturing(self.of(stream)):
            self.captures.refuse("queries a stream during its capture")
        return self._timeline.query(self._timeline.tail(self.of(stream)))

    def _sync_event(self, event: int, caller: int, for_timing: int) -> None:
        self.log_held_back_record()
        if self.captures.holds(event):
            self.captures.refuse("waits for an event that a graph has captured")
        role = self._host_role(caller)
        if for_timing and role == "blocking":
            return  # DDP's logger does so in a few steps, and the others must be safe without it
        role = "timer" if for_timing and role == "explicit" else role
        self._timeline.sync_event(self._events[event], role)

    def _sync_stream(self, stream: int, caller: int) -> None:
        if self.is_capturing(self.of(stream)):
            self.captures.refuse(SYNC_IN_CAPTURE)
        self._timeline.sync_stream(self.of(stream), self._host_role(caller))

    def _sync_device(self, gpu: int, caller: int) -> None:
        if self.captures:
            self.captures.refuse(SYNC_IN_CAPTURE)
        self._timeline.sync_device(gpu, self._host_role(caller))

    def _new_stream(self, new: AnyFunction, cls: type, *args: Any, **kwargs: Any) -> Any:
        stream = new(cls, *args, **kwargs)
        if "stream_id" in kwargs or "stream_ptr" in kwargs:
            return stream
        stack, handle = self._sites.here(), stream.cuda_stream
        self._names[handle] = stack.variable or "stream"
        if self._made.get(handle) is not None:
            self._recording.forbid_safe(
                "gets a stream that the script has already, since PyTorch's pool holds only 32; "
                "a race between the two cannot show"
            )
        self._made[handle] = stream
        return stream

    def _wait_stream(self, wait: AnyFunction, waiter: Any, stream: Any) -> None:
        self._context.in_wait_stream = True
        try:
            wait(waiter, stream)
        finally:
            self._context.in_wait_stream = False

    def _wait_handle(self, wait: AnyFunction, *args: Any, **kwargs: Any) -> Any:
        outer, self._context.polls = self._context.polls, Counter()
        try:
            return wait(*args, **kwargs)
        finally:
            self._context.polls = outer

    def _wait_event(self, wait: AnyFunction, event: Any, stream: Any = None) -> None:
        """PyTorch skips a wait for an event that was never recorded, and `check` warns of it."""
        if not event.cuda_event and not torch.cuda.is_current_stream_capturing():
            waiter = self.of_object(stream or torch.cuda.current_stream())
            self._timeline.wait_event(waiter, None, self._role(Caller.SCRIPT, "implicit"))
        wait(event, stream)
