"""How `query()` is answered. `record` runs a job that asks twice: with False, and with True."""

import os
from pathlib import Path

from streamproof.log import Log

_UNSEEN = "was answered False; what the code does when it is True at once is not recorded"
# By the run that this is. api/inputs.cpp knows by the end of the first that a second one is due.
_CAVEATS = {
    "first": "is answered False, and the job is run again with True, into `query-true`",
    "once": f"{_UNSEEN}, because of `--once`",
    "": f"{_UNSEEN}; `streamproof record` records both",
}


def answers_true() -> bool:
    return os.environ.get("STREAMPROOF_RUN") == "second"


def note_false(log: Log, place: str) -> None:
    run = os.environ.get("STREAMPROOF_RUN", "")
    if run in _CAVEATS:
        log.caveat(f"the query at {place} {_CAVEATS[run]}")
    if run == "first":
        Path(os.environ["STREAMPROOF_RECORDING"], "polled").touch()
