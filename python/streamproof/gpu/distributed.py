"""The operators of `torch.distributed`: PyTorch's own code for NCCL, and ours for Gloo."""

import inspect
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch._ops import OpOverload
from torch.distributed import distributed_c10d as c10d

from streamproof import launchers, transfers
from streamproof.dispatch import Arguments, OperatorMode, Options
from streamproof.gloo import Gloo
from streamproof.gpu import settings
from streamproof.gpu.communicators import Call, Communicators
from streamproof.gpu.nccl import Nccl
from streamproof.gpu.streams import Streams
from streamproof.groups import process_group
from streamproof.handles import Handle, methods_that_communicate
from streamproof.patches import AnyFunction
from streamproof.recording import Recording
from streamproof.tensors import tensors_in

_NEVER = timedelta(days=20)  # a hang is found at once, and a slow recording is none


class Distributed:
    def __init__(
        self,
        recording: Recording,
        streams: Streams,
        communicators: Communicators,
        nccl: Nccl,
        gloo: Gloo,
    ) -> None:
        self._recording = recording
        self._streams = streams
        self._communicators = communicators
        self._nccl = nccl
        self._gloo = gloo
        self._functional: list[Handle] | None = None  # of the functional collective that runs
        self._unwaited: dict[int, list[Handle]] = {}  # of those that have run, by their storage

    def install(self) -> None:
        patches = self._recording.patches
        patches.wrap(c10d, "_new_process_group_helper", self._make_group)
        patches.wrap(dist.ProcessGroup, "split_group", self._split_group)
        patches.wrap(dist.ProcessGroup, "shutdown", self._shut_down)
        patches.wrap(c10d, "_set_pg_timeout", lambda *_: None)
        if hasattr(dist, "ProcessGroupGloo"):
            for name in methods_that_communicate(torch._C._distributed_c10d.Backend):
                patches.wrap(dist.ProcessGroupGloo, name, self._call_gloo_directly)

    def run(self, mode: OperatorMode, op: OpOverload, args: Arguments, kwargs: Options) -> Any:
        name = op._schema.name.partition("::")[2]
        arguments = self._recording.callers.arguments(op, args, kwargs)
        if op.namespace != "c10d":
            return self._run_functional(mode, name, op, args, kwargs)
        kind = transfers.kind_of(name)
        if (
            kind is None
            or process_group(arguments["process_group"]) not in c10d._world.pg_group_ranks
        ):
            if kind is not None:
                self._recording.forbid_safe(
                    "uses a process group that torch.distributed did not make"
                )
            return mode.reenter(op, args, kwargs)

        given = process_group(arguments["process_group"])
        group, device = self._recording.groups.of(given), next(tensors_in(args)).device
        backend = given._get_backend(device).name()
        if backend == "gloo":
            moved = transfers.parse(
                name, arguments, None, group.members, self._recording.world.rank
            )
            handle = self._gloo.issue(group, moved, arguments)
            if self._functional is None:
                return self._recording.callers.result(op, args, handle)
            self._functional.append(handle)
            return self._recording.callers.result(op, args, None)
        if not backend.startswith("nccl"):
            self._recording.forbid_safe(f"communicates through the back end `{backend}`, unseen")
        self._nccl.skips_waits |= type(given._get_backend(device)).__name__ != "ProcessGroupNCCL"
        call = Call(group, kind)
        if kind in ("send", "recv") and not self._nccl.in_batch:
            peer = group.members[arguments["dst"] if kind == "send" else arguments.get("src", 0)]
            call.pair = self._recording.groups.pair(group, self._recording.world.rank, peer)
        name = f"{(call.pair or group).name}.stream"
        with self._communicators.inside(call), self._streams.inside_operator(name):
            return mode.reenter(op, args, kwargs)

    def _run_functional(
        self, mode: OperatorMode, name: str, op: OpOverload, args: Arguments, kwargs: Options
    ) -> Any:
        """Its C++ calls a `c10d` operator, and `wait_tensor` waits for that one."""
        if name.startswith("wait_tensor"):
            for tensor in tensors_in(args):
                for handle in self._unwaited.pop(tensor.untyped_storage()._cdata, ()):
                    handle.wait()
        outer, self._functional = self._functional, []
        try:
            result = mode.reenter(op, args, kwargs)
            if self._functional:
                for tensor in tensors_in(result):
                    self._unwaited[tensor.untyped_storage()._cdata] = self._functional
            return result
        finally:
            self._functional = outer

    def _shut_down(self, shut_down: AnyFunction, group: dist.ProcessGroup) -> None:
        """The `nccl2` back end waits for its work to end before NCCL hears of it."""
        self._nccl.shut_down(group.group_name, blocks_host=True)
        shut_down(group)

    def _call_gloo_directly(self, method: AnyFunction, *args: Any, **kwargs: Any) -> Any:
        self._recording.forbid_safe("calls Gloo past its process group, which is not recorded")
        return method(*args, **kwargs)

    def _make_group(self, make: AnyFunction, *args: Any, **kwargs: Any) -> Any:
        given = dict(inspect.signature(make).bind(*args, **kwargs).arguments)
        members = list(given["global_ranks_in_group"])
        if not members:
            launchers.check_asked(given["group_rank"], given["group_size"])
            assert self._recording.job is not None
            self._recording.job.identify(given["group_rank"], given["group_size"], is_member=True)
            members = list(range(given["group_size"]))
        settings.apply()
        group = self._recording.groups.described(
            given.get("group_desc"), given["group_name"], members
        )
        with self._communicators.inside(Call(group)):
            return make(**{**given, "timeout": _NEVER})

    def _split_group(
        self, split: AnyFunction, parent: dist.ProcessGroup, ranks: list[int], *args: Any, **kw: Any
    ) -> Any:
        members = [dist.get_global_rank(parent, rank) for rank in ranks]
        group = self._recording.groups.described(
            kw.get("group_desc"), str(kw.get("group_name")), members
        )
        with self._communicators.inside(Call(group)):
            return split(parent, ranks, *args, **kw)
