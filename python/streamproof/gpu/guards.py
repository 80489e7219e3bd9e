"""Protects the pages of pinned memory while a copy may use them, to see NumPy and the like."""

import contextlib
import mmap
from collections.abc import Callable, Iterable, Iterator

from streamproof import native
from streamproof.gpu.memory import Block, Use
from streamproof.hosts import Host
from streamproof.patches import returning
from streamproof.recording import Recording
from streamproof.tasks import Range
from streamproof.timeline import HOST, Point

_NO_ACCESS = 0
_ANY_ACCESS = mmap.PROT_READ | mmap.PROT_WRITE

Pages = tuple[int, int]


def _pages(span: Range) -> Pages:
    return span[0] // mmap.PAGESIZE * mmap.PAGESIZE, -(-span[1] // mmap.PAGESIZE) * mmap.PAGESIZE


def _protect(pages: Pages, protection: int) -> None:
    native.library().streamproof_protect(pages[0], pages[1] - pages[0], protection)


class Guards:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._timeline = recording.timeline
        # The copies that the host has not waited for: the latest for each range and stream.
        self._copies: dict[tuple[Range, int], tuple[Block, Point]] = {}
        # Those that one thread has waited for. Another may still take an array without waiting.
        self._awaited: dict[tuple[Range, int], tuple[Block, Point]] = {}
        self._array_takers: set[Host] = set()
        self.on_copy: Callable[[Block], None] = returning(None)
        self._timeline.after_host_wait.append(self._drop_awaited)
        self._timeline.hosts.after_take_over = self._drop_awaited

    def add(self, use: Use, end: Point) -> None:
        self._copies[use.range, end[0]] = (use.block, end)
        self._restore(_pages(use.range))
        self.on_copy(use.block)

    def note_array(self) -> None:
        """This thread has given pinned memory to NumPy, so no other's wait ends the watch."""
        self._array_takers.add(self._timeline.hosts.current)
        for key, (block, end) in list(self._awaited.items()):
            if block.contents.is_shared and not self._timeline.has_waited(HOST, end):
                self._copies.setdefault(key, self._awaited.pop(key))
                self._restore(_pages(key[0]))

    def drop_block(self, block: Block) -> None:
        self._awaited = {key: copy for key, copy in self._awaited.items() if copy[0] is not block}
        keys = [key for key, (owner, _) in list(self._copies.items()) if owner is block]
        if keys and block.has_alias:
            self._recording.forbid_safe(
                "frees pinned memory that NumPy had, while a copy may use it"
            )
        self._drop(keys)

    @contextlib.contextmanager
    def lifted(self, ranges: Iterable[Range]) -> Iterator[None]:
        """For accesses that are logged in another way."""
        guarded = [_pages(copy) for span in ranges for copy in self._on(_pages(span))]
        for pages in guarded:
            _protect(pages, _ANY_ACCESS)
        try:
            yield
        finally:
            for pages in guarded:
                self._restore(pages)

    def open(self, span: Range) -> None:
        """For a system call whose access has been logged, and which would fail on a guard."""
        first, last = _pages(span)
        for begin, end in map(_pages, self._on((first, last))):
            _protect(
                (max(begin, first), min(end, last)), _ANY_ACCESS if span[2] else mmap.PROT_READ
            )

    def on_fault(self, address: int) -> None:
        """Only this byte is seen, for the library then opens the page."""
        on_page = self._on(_pages((address, address + 1, False)))
        unreadable = any(written for _, _, written in on_page)
        for (span, _), (block, _) in list(self._copies.items()):
            if span[0] <= address < span[1] and span[2] == unreadable:
                access = ("r" if unreadable else "w", block.id, address - block.address, 1)
                self._timeline.work("read" if unreadable else "write", HOST, [access])
                return
        self._recording.forbid_safe(
            "touches pinned memory beside a copy that may be running, and not through PyTorch"
        )

    def _on(self, pages: Pages) -> list[Range]:
        return [span for span, _ in list(self._copies) if span[0] < pages[1] and pages[0] < span[1]]

    def _restore(self, pages: Pages) -> None:
        for span in sorted(self._on(pages), key=lambda span: span[2]):
            begin, end = _pages(span)
            _protect(
                (max(begin, pages[0]), min(end, pages[1])),
                _NO_ACCESS if span[2] else mmap.PROT_READ,
            )

    def _drop_awaited(self) -> None:
        self._array_takers = {host for host in self._array_takers if not host.has_ended}
        copies = list(self._copies.items())
        awaited = {key: copy for key, copy in copies if self._is_awaited(*copy)}
        if self._timeline.hosts.has_threads:
            self._awaited |= awaited
        self._drop(list(awaited))

    def _is_awaited(self, block: Block, end: Point) -> bool:
        takers = self._array_takers if block.contents.is_shared else ()
        return self._timeline.has_waited(HOST, end) and all(
            host.clock.get(end[0], 0) >= end[1] for host in takers
        )

    def _drop(self, keys: list[tuple[Range, int]]) -> None:
        for key in keys:
            self._copies.pop(key, None)
        for span, _ in keys:
            _protect(_pages(span), _ANY_ACCESS)
            self._restore(_pages(span))
