"""This process's connection to `streamproof record`, which passes messages between the ranks and
knows when all of them are blocked. recorder/job/coordinator.hpp describes the lines."""

import enum
import fcntl
import math
import os
import pickle
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import NoReturn

from streamproof import native
from streamproof.hosts import TURN

_POLL_SECONDS = 0.005
_IDLE_SECONDS = 0.1
_THREAD_WAITS = ("threading", "concurrent.futures.thread", "streamproof.hand_offs")


class Wait(enum.Enum):
    VALUE = "value"  # the recorder needs a value, where a real host would go on
    PEERS = "peers"  # a real host would wait here, unless NCCL can buffer what it has sent
    STORE = "store"  # for a key, which `record` does not see being set
    HOST = "host"  # a real host would wait here too


_RELEASED = (Wait.VALUE, Wait.PEERS)


class Job:
    def __init__(self, address: str, recorder: str) -> None:
        self._address = address
        self._recorder = recorder
        self.rank, self.ranks = 0, 1
        chosen = os.environ.get("STREAMPROOF_CHOSEN") if recorder == "virtual-gpu" else None
        self.chosen = frozenset(map(int, chosen.split())) if chosen else None  # None for all
        self.is_member = False  # of a process group
        self.is_active = False  # it has recorded work
        self.on_stop: Callable[[], None] | None = None
        self._connect_anew()

    def _connect_anew(self) -> None:
        self._socket: socket.socket | None = None
        self._lifeline: socket.socket | None = None
        self._lock = threading.RLock()
        self._received = bytearray()
        self._inbox: dict[tuple[str, int], object] = {}
        self._unwanted: set[tuple[str, int]] = set()
        self._seen = 0  # how many of the coordinator's messages have been read
        self._reported: tuple[int, Wait] | None = None  # while the coordinator takes it as blocked
        self._released = False
        self._threads = {threading.current_thread()}  # those that have communicated
        self._waits: dict[threading.Thread, Wait] = {}
        self._idle: tuple[list[int], float] = ([], 0)  # where the others wait, and since when

    @property
    def is_connected(self) -> bool:
        return self._socket is not None

    def recorded(self, ranks: list[int]) -> list[int]:
        return ranks if self.chosen is None else [rank for rank in ranks if rank in self.chosen]

    def after_fork(self) -> None:
        for connection in (self._socket, self._lifeline):
            if connection is not None:
                connection.close()
        self._connect_anew()

    def identify(self, rank: int, ranks: int, *, is_member: bool = False) -> None:
        self.rank, self.ranks = rank, ranks
        self.is_member |= is_member
        self._send(f"rank {rank} {ranks} {int(self.is_member)}")

    def activate(self) -> None:
        """From now on the kernel kills this process as soon as `record` is gone."""
        self.is_active = True
        self.identify(self.rank, self.ranks)  # a forked child has not said so yet
        self._send("active")
        self._lifeline = self._connect()
        fcntl.fcntl(self._lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(self._lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(self._lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def report_exit(self, code: int) -> None:
        self._send(f"exit {code}")

    def post(self, ranks: list[int], key: str, message: object) -> None:
        data = pickle.dumps(((key, self.rank), message))
        self._threads.add(threading.current_thread())
        self._send(f"post {len(data)} {' '.join(map(str, ranks))}", data)

    def posted(self, key: str, sender: int) -> object:
        return self._inbox.get((key, sender))

    def discard(self, key: str, senders: Iterable[int]) -> None:
        for sender in senders:
            if self._inbox.pop((key, sender), None) is None and sender != self.rank:
                self._unwanted.add((key, sender))

    def wait(self, ready: Callable[[], bool], kind: Wait, seconds: float = math.inf) -> bool:
        """False if it gave up, as one for a value or peers may. If the job hangs, it ends here."""
        if ready():
            return True
        thread, deadline = threading.current_thread(), time.monotonic() + seconds
        self._threads.add(thread)
        self._waits[thread] = kind
        try:
            while True:
                self._read()
                seen = self._seen
                # A store may answer one question before it takes in a key that was sent earlier.
                if ready() or (kind is Wait.STORE and ready()):
                    return True
                if (kind in _RELEASED and self._released) or time.monotonic() > deadline:
                    return False
                self._report(seen)
                polls = kind is Wait.STORE or len(self._threads) > 1
                with TURN.given_up():
                    select.select([self._connection()], [], [], _POLL_SECONDS if polls else 1)
        finally:
            del self._waits[thread]
            self._released, self._idle = False, ([], 0)
            self._report_running()

    def _report(self, seen: int) -> None:
        with self._lock:
            kinds = set(self._waits.values())
            state = (
                seen,
                next(kind for kind in Wait if kind in kinds),
            )
            if self._another_thread_runs():
                self._report_running()
            elif self._reported != state:
                self._reported = state
                self._send(f"blocked {seen} {state[1].value}")

    def _report_running(self) -> None:
        with self._lock:
            if (self._reported is not None and self._reported[0] == self._seen) or (
                self._reported is not None and self._reported[1] is Wait.STORE
            ):
                self._send("running")
            self._reported = None

    def _another_thread_runs(self) -> bool:
        """Another may yet communicate, unless it waits for a thread. A daemon may never end."""
        self._threads.update(thread for thread in threading.enumerate() if not thread.daemon)
        self._threads = {thread for thread in self._threads if thread.is_alive()}
        others = [thread.ident or 0 for thread in self._threads if thread not in self._waits]
        if not others:
            return False
        frames = [sys._current_frames().get(other) for other in others]
        places = [
            id(frame)
            for frame in frames
            if frame is not None
            and frame.f_globals.get("__name__") in _THREAD_WAITS
            and frame.f_locals.get("timeout") in (None, -1)
        ]
        if len(places) < len(others) or places != self._idle[0]:
            self._idle = (places, time.monotonic())
        # One that was just woken needs the GIL to move on.
        return time.monotonic() - self._idle[1] < _IDLE_SECONDS

    def _connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.setblocking(True)  # whatever default time-out the script has set
        connection.connect("\0" + self._address)
        return connection

    def _connection(self) -> socket.socket:
        if self._socket is None:
            self._socket = self._connect()
            self._socket.sendall(f"hello {os.getpid()} {self._recorder}\n".encode())
            native.library().streamproof_send_exit_code(self._socket.fileno())
        return self._socket

    def _send(self, line: str, data: bytes = b"") -> None:
        with self._lock:
            self._connection().sendall(f"{line}\n".encode() + data)

    def _read(self) -> None:
        with self._lock:
            while True:
                try:
                    chunk = self._connection().recv(1 << 18, socket.MSG_DONTWAIT)
                except BlockingIOError:
                    break
                if not chunk:
                    os._exit(1)  # `record` is gone
                self._received += chunk
            while (end := self._received.find(b"\n")) >= 0:
                word, _, size = bytes(self._received[:end]).partition(b" ")
                after = end + 1 + int(size or 0)
                if len(self._received) < after:
                    return
                data = self._received[end + 1 : after]
                del self._received[:after]
                self._obey(word, data)
                self._seen += 1

    def _obey(self, word: bytes, data: bytearray) -> None:
        if word == b"post":
            key, message = pickle.loads(data)
            if key in self._unwanted:
                self._unwanted.remove(key)
            else:
                self._inbox[key] = message
        elif word == b"release":
            self._released = self._reported in [(self._seen, kind) for kind in _RELEASED]
        elif word == b"stop":
            self._stop()

    def _stop(self) -> NoReturn:
        if self.on_stop is not None:
            self.on_stop()
        for stream in (sys.stdout, sys.stderr):
            if stream is not None and not stream.closed:
                stream.flush()
        self._send("stopped")
        # If it exited, its launcher would go on as if all were well.
        select.select([self._connection()], [], [])
        os._exit(1)
