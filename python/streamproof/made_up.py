"""Follows values that the recorder had to make up, and names each line that reads one."""

from collections.abc import Iterable
from typing import Protocol

from streamproof.log import Log
from streamproof.sites import Stack


class Holder(Protocol):
    """A block of memory. Where some of its values are made up, this says why."""

    made_up: str | None


def reason_in(blocks: Iterable[Holder]) -> str | None:
    return next((block.made_up for block in blocks if block.made_up), None)


def mark(blocks: Iterable[Holder], reason: str | None) -> None:
    if reason is not None:
        for block in blocks:
            block.made_up = reason


def note_host_read(log: Log, stack: Stack, reason: str | None) -> None:
    if reason is not None:
        log.caveat(
            f"{stack.place} reads a value that was made up, because {reason}; "
            "with the real one the script may take another path"
        )
