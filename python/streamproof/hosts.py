"""The threads of one rank: which of them makes each call, and what each has been handed."""

import contextlib
import os
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from streamproof.log import Log, readable
from streamproof.patches import returning
from streamproof.sites import Sites, Stack

# For each stream, how many of its calls come before.
Clock = dict[int, int]

# A thread's number, and the id that its next hand-off has at least.
Moment = tuple[int, int]

_PATIENCE_SECONDS = 5


def join(clock: Clock, other: Clock) -> None:
    for key, count in list(other.items()):
        if clock.get(key, -1) < count:
            clock[key] = count


class _Turn:
    """Lets one thread at a time into the recorder. The one inside may need a lock of PyTorch's
    that another holds, so none waits for ever."""

    def __init__(self) -> None:
        self._lock = cast(Any, threading.RLock())
        os.register_at_fork(after_in_child=self._lock._at_fork_reinit)

    def __enter__(self) -> None:
        self._lock.acquire(True, _PATIENCE_SECONDS)

    def __exit__(self, *_error: object) -> None:
        if self._lock._is_owned():
            self._lock.release()

    @contextlib.contextmanager
    def given_up(self) -> Iterator[None]:
        depth = 0
        while self._lock._is_owned():
            self._lock.release()
            depth += 1
        try:
            yield
        finally:
            for _ in range(depth):
                self.__enter__()


TURN = _Turn()


class HandOff(NamedTuple):
    handed: dict[int, int]  # the latest `hand_off` record of each thread that comes before it
    clock: Clock


@dataclass(eq=False)
class Host:
    name: str | None  # None if its start was not seen
    number: int | None = None  # from its first call on
    clock: Clock = field(default_factory=dict)  # what it has waited for
    handed: dict[int, int] = field(default_factory=dict)
    # The hand-offs that it has taken since its last call, and where. Most threads make no more.
    unlogged: dict[int, tuple[int, Stack | None]] = field(default_factory=dict)
    has_new_calls: bool = False
    has_ended: bool = False


class _Current(threading.local):
    def __init__(self) -> None:
        self.host = Host(None)


class Hosts:
    def __init__(self, log: Log, sites: Sites) -> None:
        self._log = log
        self._sites = sites
        self._current = _Current()
        self._first = self._current.host = Host("", 0)
        self._numbered = [self._first]  # the latest with each number
        self._written = 0  # whose calls the log is at
        self._next_id = 0
        self.has_threads = False
        self.before_call: Callable[[], None] = returning(None)
        self.after_take_over: Callable[[], None] = returning(None)

    @property
    def current(self) -> Host:
        return self._current.host

    def now(self) -> Moment:
        """Of the call that this thread is making."""
        return self._number_of(self.current), self._next_id

    def follows(self, moment: Moment) -> bool:
        """Whether this thread comes after it in every run."""
        host = self.current
        return host.number == moment[0] or host.handed.get(moment[0], -1) >= moment[1]

    def write(self, kind: str, stack: Stack, *fields: object) -> None:
        """Logs a call of this thread."""
        host = self._current.host
        host.has_new_calls = True
        if self.has_threads or host is not self._first or self._written:
            with TURN:
                self._switch_to(host, stack)
                self._log.write(kind, stack.id, *fields)
        else:
            self._log.write(kind, stack.id, *fields)

    def write_for(self, host: Host, kind: str, stack: Stack, *fields: object) -> None:
        """Logs that it has let go of a block. Any thread may, and that makes it no host."""
        with TURN:
            self._switch_to(self._first if host.number is None else host, stack)
            self._log.write(kind, stack.id, *fields)

    @contextlib.contextmanager
    def new_thread(self, thread: threading.Thread) -> Iterator[None]:
        """Python numbers its threads as they come, and the names here are the same in every run."""
        name = re.sub(r"^Thread-\d+ \((.*)\)$", r"\1", thread.name)
        name = re.sub(r"^Thread-\d+$", type(thread).__name__, name)
        host = self._current.host = Host(readable(re.sub(r"-[\d_]+$", "", name)))
        try:
            yield
        finally:
            host.has_ended = True

    def hand_off(self) -> HandOff:
        host = self.current
        if host.number is not None:
            with TURN:
                self.before_call()
                if host.has_new_calls:
                    self.write("hand_off", self._sites.here(), self._next_id)
                    host.handed[host.number], host.has_new_calls = self._next_id, False
                    self._next_id += 1
        return HandOff(host.handed.copy(), host.clock.copy())

    def take_over(self, given: HandOff) -> bool:
        """False if this thread came after all that in any case."""
        host = self.current
        new = {n: id for n, id in given.handed.items() if host.handed.get(n, -1) < id}
        if not new:
            return False
        with TURN:
            stack = None
            if host.number is not None:
                self.before_call()
                stack = self._sites.here()
            host.handed.update(new)
            host.unlogged.update({number: (id, stack) for number, id in new.items()})
            join(host.clock, given.clock)
            self.after_take_over()
        return True

    def _switch_to(self, host: Host, stack: Stack) -> None:
        if self._number_of(host) != self._written:
            self._written = self._number_of(host)
            self._log.write("thread", host.number, *([host.name] if host.name else []))
        while host.unlogged:
            hand_off, place = host.unlogged.pop(min(host.unlogged))
            self._log.write("take_over", (place or stack).id, hand_off)

    def _number_of(self, host: Host) -> int:
        """It takes that of a like thread whose end it follows, so one for each step is cheap."""
        if host.number is not None:
            return host.number
        for number, other in enumerate(self._numbered):
            is_over = other.has_ended and not other.has_new_calls and other.name == host.name
            if is_over and host.handed.get(number) == other.handed.get(number):
                host.number, self._numbered[number] = number, host
                return number
        host.number = len(self._numbered)
        self._numbered.append(host)
        return host.number
