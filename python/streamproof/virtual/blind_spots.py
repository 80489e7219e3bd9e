"""Notices code whose work cannot be seen, so that the recording says so."""

import contextlib
import functools
import sys
import threading
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from streamproof import current
from streamproof.current import session
from streamproof.imports import ImportWatch
from streamproof.memory import Place
from streamproof.operations import tensors_in
from streamproof.patches import AnyFunction, Patches, returning

# These compare addresses, or take them for their alignment, and launch nothing with them.
_HARMLESS_POINTERS = ("torch", "deepspeed", "transformers", "colossalai", "safetensors", "copy")


def _note_compiled(*_call: object) -> None:
    if current.is_active():
        session().log.caveat(
            "torch.compile is skipped, and its code is recorded as it runs eagerly; "
            "compiled, it may reorder work and reuse memory"
        )


def _eagerly(model: AnyFunction) -> AnyFunction:
    # Libraries compile functions as they are imported, so only a call counts.
    if isinstance(model, torch.nn.Module):
        model.register_forward_pre_hook(_note_compiled)
        return model

    @functools.wraps(model)
    def run(*args: Any, **kwargs: Any) -> Any:
        _note_compiled()
        return model(*args, **kwargs)

    return run


def _compile(_original: AnyFunction, model: AnyFunction | None = None, **_options: Any) -> Any:
    return _eagerly if model is None else _eagerly(model)


def _data_ptr(method: AnyFunction, self: torch.Tensor) -> Any:
    caller = sys._getframe(2).f_globals.get("__name__", "").partition(".")[0]
    if caller not in _HARMLESS_POINTERS:
        block = session().memory.find(self)
        if block is not None and block.place is not Place.PAGEABLE:
            session().caveat_here("takes a raw pointer; what a kernel does with it is not recorded")
    return method(self)


class _Graph:
    def __init__(self, *_options: object, **_named: object) -> None:
        pass

    def capture_begin(self, *_options: object, **_named: object) -> None:
        session().caveat_here("captures a CUDA graph, which is recorded as running once, there")

    def replay(self) -> None:
        session().caveat_here("replays a CUDA graph, whose work is not recorded", forbids_safe=True)

    capture_end = reset = pool = returning(None)


@contextlib.contextmanager
def _capture(graph: _Graph, *_options: object, **_named: object) -> Iterator[None]:
    graph.capture_begin()
    yield


def _load_extension(load: AnyFunction, *args: Any, **kwargs: Any) -> Any:
    session().caveat_here(
        "loads a C++ extension; its raw kernels and its own streams are not recorded"
    )
    return load(*args, **kwargs)


class _ThreadWatch(TorchDispatchMode):
    """A rank's host is one thread. On any other, this only notices the GPU being used."""

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if current.is_active() and not func.is_view:
            blocks = map(session().memory.find, tensors_in(args))
            if any(block and block.place is Place.DEVICE for block in blocks):
                session().timeline.admits_thread()
        return func(*args, **(kwargs or {}))


def _start_thread(start: AnyFunction, thread: threading.Thread) -> None:
    run = thread.run

    def watched() -> None:
        # Not by `with`, which sets flags of the whole process. PyTorch 2.7 needs the variable.
        watch = _ThreadWatch()
        torch._C._push_on_torch_dispatch_stack(watch)
        try:
            run()
        finally:
            torch._C._pop_torch_dispatch_stack(None)

    thread.run = watched  # type: ignore[method-assign]
    start(thread)


def install(patches: Patches, imports: ImportWatch) -> None:
    def watch_extensions(module: ModuleType) -> None:
        patches.wrap(module, "load", _load_extension)
        patches.wrap(module, "load_inline", _load_extension)

    patches.wrap(torch, "compile", _compile)
    patches.wrap(torch.Tensor, "data_ptr", _data_ptr)
    patches.wrap(threading.Thread, "start", _start_thread)
    patches.set(torch.cuda, "CUDAGraph", _Graph)
    patches.set(torch.cuda, "graph", _capture)
    imports.after("torch.utils.cpp_extension", watch_extensions)
