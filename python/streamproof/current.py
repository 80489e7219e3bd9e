"""The recording in progress. Patched functions look it up, since they may outlive it."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamproof.recording import Recording

_session: "Recording | None" = None


def activate(recording: "Recording | None") -> None:
    global _session
    _session = recording


def is_active() -> bool:
    return _session is not None


def session() -> "Recording":
    if _session is None:
        raise RuntimeError("a virtual stream, event or GPU was used after its recording had ended")
    return _session


def _leave_the_log_to_the_parent() -> None:
    if _session is not None:
        _session.log.abandon()


os.register_at_fork(after_in_child=_leave_the_log_to_the_parent)
