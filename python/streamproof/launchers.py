"""Which rank a process is: by its environment, or by the `mp.spawn` that made it."""

import functools
import os
import sys
from pathlib import Path
from typing import Any

from streamproof import current, native
from streamproof.patches import AnyFunction, Patches

GPUS_IN_A_NODE = 8

_PROGRAMS = ("torchrun", "accelerate", "accelerate-launch", "deepspeed", "ds", "colossalai")
_MODULES = (
    "torch.distributed.run",
    "torch.distributed.launch",
    "accelerate.commands.",
    "deepspeed.launcher.",
)
_RANK_VARIABLES = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE")


def rank_environment(rank: int, ranks: int) -> dict[str, str]:
    """What torchrun would set. Nothing ever connects to the address."""
    defaults = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "29500"}
    local = ranks if ranks <= native.GPUS else GPUS_IN_A_NODE
    values = map(str, (rank, rank % local, ranks, local))
    return {
        **{name: os.environ.get(name, value) for name, value in defaults.items()},
        **dict(zip(_RANK_VARIABLES, values, strict=True)),
    }


def started_ranks() -> int:
    """How many times `record` has started the command."""
    return int(os.environ.get("STREAMPROOF_STARTED", 1))


def is_launcher() -> bool:
    first = next((word for word in sys.orig_argv[1:] if not word.startswith("-")), "")
    return Path(first).name in _PROGRAMS or first.startswith(_MODULES)


def forget_rank() -> None:
    """A launcher's children get their ranks from it, and not from `record`."""
    if started_ranks() > 1:
        sys.exit("streamproof: error: this command has a launcher, so leave out `--ranks`")
    for name in _RANK_VARIABLES:
        os.environ.pop(name, None)


def check_asked(rank: int | None, ranks: int | None) -> None:
    """Where `record` has said which rank this is, the script must agree."""
    recording = current.session()
    if recording.job is not None and started_ranks() == 1:
        return
    world = recording.world
    for name, asked, value in (("rank", rank, world.rank), ("world_size", ranks, world.ranks)):
        if asked not in (None, -1, value):
            raise ValueError(
                f"the script asks for {name}={asked}, but this is rank {world.rank} "
                f"of {world.ranks}: record with as many ranks as the script needs, and let "
                "it read RANK and WORLD_SIZE from the environment"
            )


def _run_as_rank(function: AnyFunction, ranks: int, rank: int, *args: Any) -> Any:
    job = current.session().job
    if job is not None:
        job.identify(rank, ranks)
    os.environ.update(rank_environment(rank, ranks))
    return function(rank, *args)


def _spawn(
    spawn: AnyFunction, fn: AnyFunction, args: Any = (), nprocs: int = 1, *rest: Any, **options: Any
) -> Any:
    recording = current.session()
    if recording.job is not None and started_ranks() == 1:
        return spawn(functools.partial(_run_as_rank, fn, nprocs), args, nprocs, *rest, **options)
    if nprocs != recording.world.ranks:
        raise ValueError(f"the script spawns {nprocs} ranks: record it with --ranks {nprocs}")
    fn(recording.world.rank, *args)  # this process is one of the ranks already
    return None


def gpu_count() -> int:
    """At least one for each rank on this machine. A launcher may start a rank on each."""
    asked = int(os.environ.get("STREAMPROOF_GPUS", 0))
    if is_launcher():
        return asked or GPUS_IN_A_NODE
    return min(max(asked, current.session().world.ranks), native.GPUS)


def install(patches: Patches) -> None:
    for name in ("torch.multiprocessing", "torch.multiprocessing.spawn"):
        patches.wrap(sys.modules[name], "start_processes", _spawn)
