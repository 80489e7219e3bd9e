"""Sees Python's threads hand over to each other. What is not seen here orders nothing.

Each kind orders only what it promises: a queue's `get` follows the `put` of that item, and not
whichever thread last held the queue's own lock.
"""

import concurrent.futures
import functools
import operator
import queue
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from streamproof import current
from streamproof.hosts import TURN, HandOff, Hosts, join
from streamproof.patches import AnyFunction, Patches

# Their locks guard their own state. Two threads that print a line have handed nothing over.
_KEEP_TO_THEMSELVES = {
    *sys.stdlib_module_names,
    "streamproof",
    "torch",
    "triton",
    "tqdm",
    "rich",
    "loguru",
}

_new_lock, _new_reentrant_lock = threading.Lock, threading.RLock


def _hosts() -> Hosts | None:
    hosts = current.session().timeline.hosts if current.is_active() else None
    return hosts if hosts is not None and hosts.has_threads else None


def _give() -> HandOff | None:
    hosts = _hosts()
    return None if hosts is None else hosts.hand_off()


def _take(given: HandOff | None) -> bool:
    hosts = _hosts()
    return given is not None and hosts is not None and hosts.take_over(given)


def _is_of_script(frame: FrameType) -> bool:
    if frame.f_code is threading.Condition.__init__.__code__ and frame.f_back is not None:
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).partition(".")[0] not in _KEEP_TO_THEMSELVES


@dataclass
class _State:
    """What one of Python's objects holds for the threads that come later."""

    latest: HandOff | None = None
    gathered: HandOff = field(default_factory=lambda: HandOff({}, {}))  # several as one
    permits: deque[HandOff | None] = field(default_factory=deque)  # of a semaphore, or for a `put`
    items: defaultdict[int, deque[HandOff | None]] = field(
        default_factory=lambda: defaultdict(deque)
    )
    spare: int = 0  # permits that no thread has given


def _state(owner: object, spare: int = 0) -> _State:
    known: _State | None = vars(owner).get("_streamproof")
    return known or vars(owner).setdefault("_streamproof", _State(spare=spare))


def _take_permit(state: _State) -> None:
    if state.spare > 0:
        state.spare -= 1
    elif state.permits:
        _take(state.permits.popleft())


class Lock:
    _new: Any = _new_lock
    _lock: Any
    _latest: HandOff | None = None

    def __new__(cls) -> Any:
        if not _is_of_script(sys._getframe(1)):
            return cls._new()
        lock = super().__new__(cls)
        lock._lock = cls._new()
        return lock

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_lock"), name)

    def __reduce__(self) -> tuple[Any, ...]:
        """As the lock itself, which pickle refuses and dill copies."""
        return operator.itemgetter(0), ((self._lock,),)

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        is_taken: bool = self._lock.acquire(blocking, timeout)
        if is_taken:
            self._follow()
        return is_taken

    def release(self) -> None:
        self._latest = _give()
        self._lock.release()

    __enter__ = acquire

    def __exit__(self, *_error: object) -> None:
        self.release()

    def _follow(self) -> None:
        if _take(self._latest):
            recording = current.session()
            recording.log.caveat(
                f"the lock at {recording.sites.here().place} orders two threads as they happened "
                "to take it; the other order is not recorded"
            )


class RLock(Lock):
    _new = staticmethod(_new_reentrant_lock)

    def _release_save(self) -> Any:
        self._latest = _give()
        return self._lock._release_save()

    def _acquire_restore(self, state: Any) -> None:
        self._lock._acquire_restore(state)
        self._follow()


class SimpleQueue(queue.SimpleQueue[Any]):
    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        super().put((_give(), item))

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        given, item = super().get(block, timeout)
        _take(given)
        return item

    def put_nowait(self, item: Any) -> None:
        self.put(item)

    def get_nowait(self) -> Any:
        return self.get(False)


def _put(put: AnyFunction, self: Any, item: object) -> None:
    """In a queue that is full it waits for a `get`."""
    state = _state(self, self.maxsize - self._qsize())
    _take_permit(state)
    state.items[id(item)].append(_give())
    put(self, item)


def _get(get: AnyFunction, self: Any) -> Any:
    state, item = _state(self), get(self)
    if self.maxsize > 0:
        state.permits.append(_give())
    given = state.items[id(item)]
    _take(given.popleft() if given else None)
    if not given:
        del state.items[id(item)]
    return item


def _gather(method: AnyFunction, self: object, *args: Any, **kwargs: Any) -> Any:
    _add_to_gathered(self)
    return method(self, *args, **kwargs)


def _add_to_gathered(self: object) -> None:
    with TURN:
        for gathered, given in zip(_state(self).gathered, _give() or (), strict=False):
            join(gathered, given)


def _take_gathered(self: object) -> None:
    with TURN:
        _take(_state(self).gathered)


def _join_queue(wait: AnyFunction, self: object) -> None:
    wait(self)
    _take_gathered(self)


def _invoke_callbacks(invoke: AnyFunction, self: object) -> None:
    _take_gathered(self)
    invoke(self)


def _complete(method: AnyFunction, self: object, *args: Any, **kwargs: Any) -> Any:
    _state(self).latest = _give()
    return method(self, *args, **kwargs)


def _set_event(set_event: AnyFunction, self: Any) -> None:
    """No wait needs a `set` of an event that is set already."""
    if not self._flag:
        _state(self).latest = _give()
    set_event(self)


def _ask(method: AnyFunction, self: object, *args: Any, **kwargs: Any) -> Any:
    answer = method(self, *args, **kwargs)
    if answer:
        _take(_state(self).latest)
    return answer


def _await(method: AnyFunction, self: object, *args: Any, **kwargs: Any) -> Any:
    """What a thread leaves at its end, or a future with its result, is there only once it has."""
    try:
        return method(self, *args, **kwargs)
    finally:
        _take(_state(self).latest)


def _is_alive(is_alive: AnyFunction, self: object) -> Any:
    alive = is_alive(self)
    if not alive and _is_of_script(sys._getframe(2)):
        _take(_state(self).latest)
    return alive


def _taken(future: object) -> object:
    _take(_state(future).latest)
    return future


def _wait_for_futures(wait: AnyFunction, *args: Any, **kwargs: Any) -> Any:
    result = wait(*args, **kwargs)
    for future in result.done:
        _taken(future)
    return result


def _as_completed(as_completed: AnyFunction, *args: Any, **kwargs: Any) -> Iterator[object]:
    yield from map(_taken, as_completed(*args, **kwargs))


def _acquire_permit(acquire: AnyFunction, self: Any, *args: Any, **kwargs: Any) -> Any:
    """An executor counts its idle threads with a semaphore, which hands nothing over."""
    state = _state(self, self._value)
    is_taken = acquire(self, *args, **kwargs)
    if is_taken and sys._getframe(2).f_globals.get("__name__") != "concurrent.futures.thread":
        _take_permit(state)
    return is_taken


def _release_permit(release: AnyFunction, self: Any, n: int = 1) -> None:
    if sys._getframe(2).f_globals.get("__name__") != "concurrent.futures.thread":
        _state(self, self._value).permits.extend([_give()] * n)
    release(self, n)


def _enter_barrier(enter: AnyFunction, self: Any) -> None:
    enter(self)
    _add_to_gathered(self)


def _release_barrier(release: AnyFunction, self: Any) -> None:
    """The last thread to come does this, and runs the barrier's action."""
    _take_gathered(self)
    release(self)
    _state(self).latest = _give()


def _leave_barrier(leave: AnyFunction, self: Any) -> None:
    _take(_state(self).latest)
    leave(self)


@functools.cache
def install() -> None:
    """Call it before the script has taken a name such as `Lock` for its own. It is never undone."""
    patches = Patches()
    patches.set(threading, "Lock", Lock)
    patches.set(threading, "RLock", RLock)
    patches.set(queue, "SimpleQueue", SimpleQueue)
    future = concurrent.futures.Future
    kinds: list[tuple[object, dict[str, AnyFunction]]] = [
        (queue.Queue, {"_put": _put, "_get": _get}),
        (queue.LifoQueue, {"_put": _put, "_get": _get}),
        (queue.PriorityQueue, {"_put": _put, "_get": _get}),
        (queue.Queue, {"task_done": _gather, "join": _join_queue}),
        (threading.Thread, {"join": _await, "is_alive": _is_alive}),
        (threading.Event, {"set": _set_event, "wait": _ask, "is_set": _ask}),
        (threading.Semaphore, dict.fromkeys(("acquire", "__enter__"), _acquire_permit)),
        (threading.Semaphore, {"release": _release_permit}),
        (threading.BoundedSemaphore, {"release": _release_permit}),
        (
            threading.Barrier,
            {"_enter": _enter_barrier, "_release": _release_barrier, "_exit": _leave_barrier},
        ),
        (future, {"set_result": _complete, "set_exception": _complete, "done": _ask}),
        (future, {"result": _await, "exception": _await}),
        (future, {"add_done_callback": _gather, "_invoke_callbacks": _invoke_callbacks}),
        (concurrent.futures, {"wait": _wait_for_futures, "as_completed": _as_completed}),
    ]
    for owner, methods in kinds:
        for name, around in methods.items():
            patches.wrap(owner, name, around)


def record_threads(patches: Patches, hosts: Hosts, torch_future: type) -> None:
    """Makes a host of each thread that starts from now on."""

    def start_as_host(start: AnyFunction, thread: threading.Thread) -> None:
        hosts.has_threads = True
        run, given = thread.run, hosts.hand_off()

        def run_as_host() -> None:
            vars(thread).pop("run", None)  # a cycle would keep the thread's tensors alive
            with hosts.new_thread(thread):
                hosts.take_over(given)
                try:
                    run()
                finally:
                    _state(thread).latest = hosts.hand_off()

        thread.run = run_as_host  # type: ignore[method-assign]
        start(thread)

    install()
    patches.wrap(threading.Thread, "start", start_as_host)
    for name, around in {
        "set_result": _complete,
        "wait": _await,
        "value": _await,
        "done": _ask,
    }.items():
        patches.wrap(torch_future, name, around)
