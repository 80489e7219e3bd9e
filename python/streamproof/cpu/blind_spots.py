"""Notices code whose work cannot be seen, so that the recording says so."""

import contextlib
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch
import torch.utils.dlpack
from torch.utils._python_dispatch import TorchDispatchMode

from streamproof import current
from streamproof.cpu.memory import Place
from streamproof.cpu.parts import parts
from streamproof.dispatch import enter_in_new_threads, pushed
from streamproof.patches import AnyFunction, Patches, returning
from streamproof.tensors import tensors_in

# These compare addresses, or take them for their alignment, and launch nothing with them.
_HARMLESS_POINTERS = "streamproof torch deepspeed transformers colossalai safetensors copy".split()


def _data_ptr(method: AnyFunction, self: torch.Tensor) -> Any:
    caller = sys._getframe(2).f_globals.get("__name__", "").partition(".")[0]
    if caller not in _HARMLESS_POINTERS:
        block = parts().memory.find(self)
        if block is not None and block.place is not Place.PAGEABLE:
            parts().note_unseen("takes a raw pointer, and what a kernel does with it is unseen")
    return method(self)


def _hand_over(function: AnyFunction, given: object, *args: Any, **kwargs: Any) -> Any:
    """DLPack's alias is another storage, and a scaled sum keeps its factor in C++."""
    block = parts().memory.find(given) if isinstance(given, torch.Tensor) else None
    if block is not None and block.place is not Place.PAGEABLE:
        parts().note_unseen(f"gives a tensor to {function.__name__}, where its uses are unseen")
    return function(given, *args, **kwargs)


class _Graph:
    def __init__(self, *_options: object, **_named: object) -> None:
        pass

    def capture_begin(self, *_options: object, **_named: object) -> None:
        parts().forbid_safe("captures a CUDA graph, which is recorded as running once, there")

    def replay(self) -> None:
        parts().forbid_safe("replays a CUDA graph, whose work is not recorded")

    def capture_end(self) -> None:
        """The work has not really run, so nothing later may race with it."""
        parts().timeline.sync_stream(parts().current.id, "implicit")

    reset = pool = returning(None)


@contextlib.contextmanager
def _capture(graph: _Graph, *_options: object, **_named: object) -> Iterator[None]:
    torch.cuda.synchronize()
    graph.capture_begin()
    yield
    graph.capture_end()


def _load_extension(load: AnyFunction, *args: Any, **kwargs: Any) -> Any:
    parts().note_unseen("loads a C++ extension, whose raw kernels and own streams are unseen")
    return load(*args, **kwargs)


class _ThreadWatch(TorchDispatchMode):
    """A rank's host is one thread. On any other, this only notices the GPU being used."""

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if current.is_active() and func.namespace == "c10d":
            return parts().collectives.dispatch(func, args, kwargs or {})
        if current.is_active() and not func.is_view:
            blocks = map(parts().memory.find, tensors_in(args))
            if any(block and (block.place is Place.DEVICE or block.copies) for block in blocks):
                parts().current.admits_thread()
        return func(*args, **(kwargs or {}))


def install(patches: Patches) -> None:
    def watch_extensions(module: ModuleType) -> None:
        patches.wrap(module, "load", _load_extension)
        patches.wrap(module, "load_inline", _load_extension)

    patches.wrap(torch.Tensor, "data_ptr", _data_ptr)
    patches.wrap(torch.Tensor, "__dlpack__", _hand_over)
    patches.wrap(torch.distributed, "_make_nccl_premul_sum", _hand_over)
    for module in (torch, torch.utils.dlpack):
        patches.wrap(module, "to_dlpack", _hand_over)
    enter_in_new_threads(patches, lambda: pushed(_ThreadWatch()))
    patches.set(torch.cuda, "CUDAGraph", _Graph)
    patches.set(torch.cuda, "graph", _capture)
    parts().imports.after("torch.utils.cpp_extension", watch_extensions)
