"""Handles of communication that the recorder does itself, and the callers who get them."""

import threading
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch._ops import OpOverload

from streamproof.dispatch import Arguments, Options, named_arguments
from streamproof.patches import AnyFunction, Patches
from streamproof.tensors import Tensors
from streamproof.timeline import Event, Role, Timeline


class Handle(dist.Work):
    def __init__(self, timeline: Timeline, end: Event | None, outputs: Tensors, role: Role) -> None:
        super().__init__()
        self.timeline = timeline
        self.end = end
        self.outputs = outputs
        self.role = role  # of its wait

    def wait(self, timeout: timedelta | None = None) -> bool:
        raise NotImplementedError

    def synchronize(self) -> None:
        self.wait()

    def block_current_stream(self) -> None:
        self.wait()

    def is_completed(self) -> bool:
        return self.end is None or self.timeline.query(self.end)

    def is_success(self) -> bool:
        return True

    def result(self) -> Tensors:
        return self.outputs


def finished_future(value: object) -> "torch.futures.Future[Any]":
    future: torch.futures.Future[Any] = torch.futures.Future()
    future.set_result(value)
    return future


def wait_as_ddp_does(wait: AnyFunction) -> None:
    """Its reducer waits at the end of the backward pass, if it is in one, and else at once."""
    if torch._C._current_autograd_node() is None:
        wait()
    else:
        torch.autograd.Variable._execution_engine.queue_callback(wait)


def methods_that_communicate(owner: type) -> Iterator[str]:
    for name, method in list(vars(owner).items()):
        result = (method.__doc__ or "").replace("::", ".")
        if callable(method) and "c10d.Work" in result and name != "_end_coalescing":
            yield name


class Callers(threading.local):
    """A Python caller of a process group gets a handle whose wait is seen. C++ code cannot."""

    _given: Arguments | None = None  # to the method that Python has called
    _handle: Handle | None = None
    _reduction = "sum"

    def install(self, patches: Patches) -> None:
        for name in methods_that_communicate(dist.ProcessGroup):
            patches.wrap(dist.ProcessGroup, name, self._call)

    def arguments(self, op: OpOverload, args: Arguments, kwargs: Options) -> Options:
        arguments = named_arguments(op, args, kwargs)
        given = arguments.get("reduce_op")
        if isinstance(given, str):  # a functional collective, which may call a `c10d` operator next
            self._reduction = given
        elif op.namespace == "c10d":
            asked, self._reduction = self._reduction, "sum"
            if given is not None and not hasattr(given, "op"):  # PyTorch 2.7 does not tell
                options = (each.reduceOp for each in self._given or () if hasattr(each, "reduceOp"))
                arguments["reduce_op"] = next(options, asked)
        return arguments

    def result(self, op: OpOverload, args: Arguments, handle: Handle | None) -> Any:
        """What the `c10d` operator returns. With no handle, somebody else sees to the wait."""
        if self._given is not None:
            self._handle = handle
        elif handle is not None:
            handle.role = "implicit"
            if op._schema.name == "c10d::allreduce_":
                wait_as_ddp_does(handle.wait)
            else:
                handle.wait()
        outputs = args[0] if isinstance(args[0], list) else [args[0]]
        work = torch._C._distributed_c10d._create_work_from_future(finished_future(outputs))
        return (None, work.boxed(), (args[0], work.boxed()))[len(op._schema.returns)]

    def _call(self, method: AnyFunction, *args: Any, **kwargs: Any) -> Any:
        outer, self._given, self._handle = self._given, (*args, *kwargs.values()), None
        try:
            work = method(*args, **kwargs)
            return self._handle or work
        finally:
            self._given, self._handle = outer, None
