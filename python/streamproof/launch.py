"""The two ways to start a recording: `streamproof record`, and `with streamproof.record(...)`."""

import atexit
import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING
from unittest import mock

from streamproof import current
from streamproof.imports import Action, ImportWatch
from streamproof.mailbox import Mailbox

if TYPE_CHECKING:
    from streamproof.session import Session


def rank_environment(rank: int, ranks: int) -> dict[str, str]:
    """What torchrun would set. Nothing ever connects to the address."""
    defaults = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "29500"}
    return {
        **{name: os.environ.get(name, value) for name, value in defaults.items()},
        **dict.fromkeys(("RANK", "LOCAL_RANK"), str(rank)),
        **dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(ranks)),
    }


@contextlib.contextmanager
def record(
    folder: str | os.PathLike[str],
    *,
    rank: int = 0,
    ranks: int = 1,
    torch_version: str | None = None,
) -> Iterator[None]:
    """Records the body as one rank of a job, into `folder`, for `streamproof check`.

    Record the ranks of a job one after another from rank 0, which replaces any recording in the
    folder. Make the model, its streams and the process group inside the body. `torch_version`
    names the PyTorch whose collectives are modelled, and is the installed one by default.
    """
    from streamproof.session import Session, parse_version  # these import torch

    if not 0 <= rank < ranks:
        raise ValueError(f"rank {rank} is not one of {ranks} ranks")
    if current.is_active():
        raise RuntimeError("a recording is already in progress")
    if torch_version is not None:
        parse_version(torch_version)
    path = Path(folder).absolute()
    path.mkdir(parents=True, exist_ok=True)
    if rank == 0:
        Mailbox.clear(path)
        for stale in path.glob("rank-*.jsonl"):
            stale.unlink()

    session = Session(path, rank, ranks, torch_version)
    exit_code = 1
    with mock.patch.dict(os.environ, rank_environment(rank, ranks)):
        try:
            try:
                session.start()
                yield
                exit_code = 0
            finally:
                session.stop()
                session.end_log(exit_code)
        except (KeyboardInterrupt, OSError):
            Mailbox.clear(path)  # the last rank will not come to do it
            raise
        finally:
            if rank == ranks - 1:
                Mailbox.clear(path)


def record_this_process(folder: str, rank: int, ranks: int, torch_version: str | None) -> None:
    """Records from the moment that the script imports torch until the interpreter exits."""
    os.environ.update(rank_environment(rank, ranks))
    watch = ImportWatch()

    def start(_torch: ModuleType) -> None:
        from streamproof.session import Session

        watch.stop()
        os.environ.pop("STREAMPROOF_RECORDING", None)  # the script's own children are not ranks
        session = Session(Path(folder), rank, ranks, torch_version)
        session.start()
        atexit.register(end, session)

    def end(session: "Session") -> None:
        try:
            session.end_log(None)
        except OSError as error:  # Python would print a traceback, and say that it ignores it
            print(f"{error.filename}: error: cannot write it: {error.strerror}", file=sys.stderr)

    def import_torch_first(framework: ModuleType, run: Action) -> None:
        importlib.import_module("torch")  # or its adapter would find it half imported
        run(framework)

    for framework in ("deepspeed", "colossalai"):
        watch.around(framework, import_torch_first)
    watch.after("torch", start)
