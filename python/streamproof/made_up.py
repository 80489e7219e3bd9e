"""Follows values that the recorder had to make up, and names each line that reads one."""

from collections.abc import Iterable
from typing import Protocol

from streamproof.log import Log
from streamproof.sites import Stack

SKIPPED = "large tensors are not computed"  # the one reason that no shape may depend on
ROUTED = "it follows the rule for choices among made-up scores"
# The weakest reason. Such values may well be real, so they are computed and no read is named.
FROM_HOST = "the host sent it after it had read made-up integers"


class Holder(Protocol):
    """Some memory. Where some of its values are made up, this says why."""

    @property
    def made_up(self) -> str | None: ...

    @made_up.setter
    def made_up(self, reason: str | None) -> None: ...


def is_unreal(reason: str | None) -> bool:
    return reason not in (None, FROM_HOST)


def strongest(reasons: Iterable[str | None]) -> str | None:
    found = None
    for reason in reasons:
        if reason == SKIPPED:
            return reason
        found = found if is_unreal(found) else reason or found
    return found


def reason_in(holders: Iterable[Holder]) -> str | None:
    return strongest(holder.made_up for holder in holders)


def mark(holders: Iterable[Holder], reason: str | None) -> None:
    if reason is not None:
        for holder in holders:
            holder.made_up = strongest((reason, holder.made_up))


def note_host_read(log: Log, stack: Stack, reason: str | None) -> None:
    if is_unreal(reason):
        log.caveat(
            f"{stack.place} reads a value that was made up, because {reason}; "
            "with the real one the script may take another path"
        )
