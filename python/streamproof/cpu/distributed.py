"""Process groups with no network, whatever back end the script asks for."""

import functools
import inspect
import os
import sys
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d
from torch.testing._internal.distributed import fake_pg  # noqa: F401  (registers "fake")

from streamproof import launchers, stores
from streamproof.cpu.handles import StreamFuture
from streamproof.cpu.parts import parts
from streamproof.handles import wait_as_ddp_does
from streamproof.patches import AnyFunction, Patches, returning


def _arguments(function: AnyFunction, *args: Any, **kwargs: Any) -> dict[str, Any]:
    return dict(inspect.signature(function).bind(*args, **kwargs).arguments)


def _given_or_set(value: int | None, variable: str, default: int) -> int:
    return int(os.environ.get(variable, default)) if value is None or value < 0 else value


class _Backends:
    """What the script asked for, which it may ask about again."""

    def __init__(self) -> None:
        self._world = "nccl"

    def init_process_group(self, init: AnyFunction, *args: Any, **kwargs: Any) -> None:
        recording = parts()
        given, world = _arguments(init, *args, **kwargs), recording.world
        launchers.check_asked(given.get("rank"), given.get("world_size"))
        if recording.job is not None:
            rank = _given_or_set(given.get("rank"), "RANK", world.rank)
            ranks = _given_or_set(given.get("world_size"), "WORLD_SIZE", world.ranks)
            recording.job.identify(rank, ranks, is_member=True)
        self._world = str(given.get("backend") or "nccl")
        recording.collectives.eager = given.get("device_id") is not None
        recording.patches.set(sys, "excepthook", sys.excepthook)  # it adds the rank to tracebacks
        store = dist.HashStore() if recording.job is None else stores.next_store()
        init("fake", store=store, rank=world.rank, world_size=world.ranks)
        recording.patches.on_undo(_destroy_world)
        if recording.collectives.eager:
            recording.collectives.connect(recording.groups.of(c10d._get_default_group()))

    def new_group(self, make: AnyFunction, *args: Any, **kwargs: Any) -> Any:
        given = _arguments(make, *args, **kwargs)
        asked = self._world if given["backend"] == "fake" else str(given["backend"])
        parts().collectives.backends[given["group_name"]] = asked
        dropped = given.keys() & {"backend_options", "pg_options", "device_id"}
        return make(**{**given, "backend": "fake", **dict.fromkeys(dropped)})

    def get_backend(self, get: AnyFunction, group: Any = None) -> Any:
        actual = get(group)
        return parts().collectives.backends.get(
            (group or c10d._get_default_group()).group_name, actual
        )


def _destroy_world() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()


def _batch_isend_irecv(_original: AnyFunction, operations: list[dist.P2POp]) -> list[Any]:
    collectives = parts().collectives
    collectives.start_batch()
    try:
        each = [call.op(call.tensor, call.peer, call.group, call.tag) for call in operations]
    finally:
        handle = collectives.end_batch()
    return each if handle is None else [handle]


def _monitored_barrier(
    _original: AnyFunction, group: Any = None, *_rest: Any, **_options: Any
) -> None:
    if not c10d._rank_not_in_group(group):
        c10d.barrier(group)


def _register_comm_hook(register: AnyFunction, reducer: Any, state: Any, hook: AnyFunction) -> None:
    """DDP waits for the hook's future in C++."""

    def waited_for(*args: Any) -> Any:
        future = hook(*args)
        if isinstance(future, StreamFuture):
            wait_as_ddp_does(functools.partial(future.wait, "implicit"))
        return future

    register(reducer, state, waited_for)


def _wait_all(wait_all: AnyFunction, futures: list[Any]) -> Any:
    for future in futures:
        future.wait()
    return wait_all(futures)


def install(patches: Patches) -> None:
    backends = _Backends()
    for module in (c10d, dist, dist.device_mesh):
        patches.wrap(module, "init_process_group", backends.init_process_group)
    for module in (c10d, dist):
        patches.wrap(module, "batch_isend_irecv", _batch_isend_irecv)
        patches.wrap(module, "monitored_barrier", _monitored_barrier)
    patches.set(c10d, "default_pg_nccl_timeout", c10d.default_pg_timeout)
    patches.wrap(c10d, "_new_process_group_helper", backends.new_group)
    # PyTorch's own modules must go on seeing "fake", or they would ask NCCL for more.
    patches.wrap(dist, "get_backend", backends.get_backend)
    patches.set(dist, "is_nccl_available", returning(True))
    patches.wrap(dist, "_register_comm_hook", _register_comm_hook)
    patches.wrap(torch.futures, "wait_all", _wait_all)
    patches.wrap(
        dist.ProcessGroup, "_start_coalescing", lambda *_: parts().collectives.start_batch()
    )
    patches.wrap(dist.ProcessGroup, "_end_coalescing", lambda *_: parts().collectives.end_batch())
