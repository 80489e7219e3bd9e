"""The two ways to start a recording: `streamproof record`, and `with streamproof.record(...)`."""

import contextlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from streamproof import current, native
from streamproof.launchers import rank_environment
from streamproof.log import Log, header_line, rank_file
from streamproof.mailbox import Mailbox


def _let_torch_load() -> None:
    """A CUDA wheel that was installed without NVIDIA's libraries does not load by itself."""
    spec = None if "torch" in sys.modules else importlib.util.find_spec("torch")
    if spec is None or spec.origin is None or importlib.util.find_spec("nvidia") is not None:
        return
    package = Path(spec.origin).parent
    cuda = native.build_of(package)[1]
    if cuda is not None and "+cu" in (package / "version.py").read_text():
        native.stand_in_for_nvidia(package, cuda, gpus=0)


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
    from unittest import mock

    _let_torch_load()
    from streamproof.cpu.session import Session, header_facts
    from streamproof.recording import Apart

    if not 0 <= rank < ranks:
        raise ValueError(f"rank {rank} is not one of {ranks} ranks")
    if current.is_active():
        raise RuntimeError("a recording is already in progress")
    facts = header_facts(torch_version)
    path = Path(folder).absolute()
    path.mkdir(parents=True, exist_ok=True)
    if rank == 0:
        Mailbox.clear(path)
        for stale in path.glob("rank-*.jsonl"):
            stale.unlink()

    log = Log(rank_file(path, rank), header_line(rank, ranks, facts))
    log.flush()
    session = Session(log, Apart(rank, ranks, Mailbox(path, rank)), torch_version)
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
