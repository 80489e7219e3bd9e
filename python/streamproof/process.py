"""Records a process that runs under `streamproof record`, from its import of torch to its exit."""

import atexit
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NoReturn

from streamproof import base_tree, hand_offs, launchers, native, shared_imports
from streamproof.imports import Action, ImportWatch
from streamproof.job import Job
from streamproof.log import Log, encode, rank_file
from streamproof.mailbox import Mailbox
from streamproof.patches import AnyFunction

if TYPE_CHECKING:
    from streamproof.recording import Recording

VIRTUAL_GPU, CPU = "virtual-gpu", "cpu"

_OLDEST_TORCH = (2, 7)
_CUDA_RELEASES = (12, 13)
_ROOM_IN_HEADER = 128  # `record` adds the rank and the run's id, once it knows them


def _choose_recorder(release: tuple[int, int], cuda: int | None) -> str:
    asked = os.environ.get("STREAMPROOF_RECORDER", "auto")
    can = cuda is not None and cuda // 1000 in _CUDA_RELEASES and release >= _OLDEST_TORCH
    if asked == VIRTUAL_GPU and not can:
        sys.exit(
            "streamproof: error: the virtual GPU needs PyTorch 2.7 or later, for CUDA 12 or 13"
            "\n  help: `pip install --no-deps torch` is enough"
        )
    return VIRTUAL_GPU if can and asked != CPU else CPU


def prepare_torch(package: Path) -> str:
    """Call it before the PyTorch in this folder is imported. Gives the recorder for it."""
    release, cuda = native.build_of(package)
    recorder = _choose_recorder(release, cuda)
    native.library()
    if recorder == VIRTUAL_GPU:
        importlib.import_module("streamproof.gpu.settings").apply()
    if cuda is not None and cuda // 1000 in _CUDA_RELEASES:
        native.stand_in_for_nvidia(package, cuda, native.GPUS if recorder == VIRTUAL_GPU else 0)
    return recorder


def _has_virtual_gpu() -> bool:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        return False
    return _choose_recorder(*native.build_of(Path(spec.origin).parent)) == VIRTUAL_GPU


def take_rank() -> None:
    """`record` gives each command that it starts a rank, which a launcher passes on to none."""
    if launchers.is_launcher():
        launchers.forget_rank()
    elif "RANK" in os.environ and "LOCAL_RANK" not in os.environ:
        rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        os.environ.update(launchers.rank_environment(rank, ranks))


class RecordedProcess:
    def __init__(self, recorder: str) -> None:
        from streamproof.recording import Apart

        self._folder = Path(os.environ["STREAMPROOF_RECORDING"])
        self._pid = os.getpid()
        rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        self._job = Job(os.environ["STREAMPROOF_COORDINATOR"], recorder)
        self._job.ranks = ranks
        if not shared_imports.is_template():
            self.take_place()
        version = os.environ.get("STREAMPROOF_TORCH_VERSION") or None
        self._recording: Recording
        if recorder == VIRTUAL_GPU:
            from streamproof.gpu import session as gpu

            self._recording = gpu.Session(self._log(gpu.header_facts()), self._job)
        else:
            from streamproof.cpu import session as cpu

            apart = Apart(rank, ranks, Mailbox(self._folder, rank))
            world = apart if os.environ.get("STREAMPROOF_APART") else self._job
            self._recording = cpu.Session(self._log(cpu.header_facts(version)), world, version)

    def take_place(self) -> None:
        self._job.identify(int(os.environ.get("RANK", 0)), self._job.ranks)

    def start(self) -> None:
        self._job.on_stop = self._recording.end_log_in_wait
        self._recording.timeline.on_first_work = self._begin_work
        native.listen(self._recording.reports())
        self._recording.start()
        atexit.register(self._end)
        os.register_at_fork(after_in_child=self._continue_in_child)

    def _log(self, facts: dict[str, str]) -> Log:
        if self._job.chosen is not None:
            facts["chosen"] = " ".join(map(str, sorted(self._job.chosen)))
        log = Log(self._log_path(), encode(facts) + " " * _ROOM_IN_HEADER)
        log.shown_path = lambda: rank_file(self._folder.parent, self._job.rank)
        return log

    def _log_path(self) -> Path:
        return self._folder / f"process-{os.getpid()}"

    def _begin_work(self) -> None:
        self._job.activate()
        self._recording.log.flush()

    def _continue_in_child(self) -> None:
        """It may become a rank, unless its parent is one: CUDA does not survive a fork."""
        log = self._recording.log
        self._job.after_fork()
        if self._job.is_active or self._job.is_member or log.records_written:
            native.listen(None)
            self._job.on_stop = None
            return
        self._pid = os.getpid()
        log.resume(self._log_path())
        self._recording.patches.wrap(os, "_exit", self._end_at_once)

    def _end_at_once(self, exit_now: AnyFunction, code: int) -> NoReturn:
        """`multiprocessing` ends a forked child so."""
        if self._pid == os.getpid() and self._job.is_connected:
            self._end()
            self._job.report_exit(code)
        exit_now(code)
        raise AssertionError

    def _end(self) -> None:
        if self._pid != os.getpid() or not self._job.is_connected:
            return
        self._pid = 0
        try:
            self._recording.end_log(None)
        except OSError as error:  # Python would print a traceback, and say that it ignores it
            print(f"{error.filename}: error: cannot write it: {error.strerror}", file=sys.stderr)
        finally:
            native.listen(None)


def record_this_process() -> Callable[[], None]:
    """Gives what is to be called last before the script."""
    started: list[RecordedProcess] = []
    base_tree.import_from_base()
    hand_offs.install()
    watch = ImportWatch()

    def import_torch(torch: ModuleType, run: Action) -> None:
        watch.stop()
        recorder = prepare_torch(Path(torch.__path__[0]))
        run(torch)
        started.append(RecordedProcess(recorder))
        started[0].start()

    def import_torch_first(framework: ModuleType, run: Action) -> None:
        importlib.import_module("torch")  # or its adapter would find it half imported
        run(framework)

    def share_imports() -> None:
        if shared_imports.share(_has_virtual_gpu):
            started[0].take_place()

    take_rank()
    for framework in ("deepspeed", "colossalai"):
        watch.around(framework, import_torch_first)
    watch.around("torch", import_torch)
    return share_imports
