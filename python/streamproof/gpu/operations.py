"""Sees every operator, and decides who runs it: the recorder on the CPU, or PyTorch's own code."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch._C import DispatchKey
from torch._ops import OpOverload

from streamproof.dispatch import Arguments, OperatorMode, Options, pushed, unrecorded
from streamproof.effects import Effects, Kind, effects_of, effects_of_call
from streamproof.gpu.copies import Copies
from streamproof.gpu.host_work import HostWork
from streamproof.gpu.kernels import Kernels
from streamproof.gpu.memory import Memory
from streamproof.gpu.streams import Streams
from streamproof.hosts import TURN
from streamproof.tensors import tensors_in
from streamproof.timeline import Timeline

# Their own code puts some of their results, or their work, on the host.
_PARTLY_ON_HOST = frozenset({"_pack_padded_sequence", "_foreach_copy_"})

Communicate = Callable[[OperatorMode, OpOverload, Arguments, Options], Any]


def _operator(name: str) -> OpOverload:
    packet, _, overload = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")  # type: ignore[no-any-return]


def _only_allocates(effects: Effects) -> bool:
    return not effects.fills_results or effects.name.startswith("resize_")


class Operations(OperatorMode):
    def __init__(
        self,
        timeline: Timeline,
        streams: Streams,
        memory: Memory,
        host: HostWork,
        kernels: Kernels,
        copies: Copies,
        communicate: Communicate,
    ) -> None:
        super().__init__()
        self._timeline = timeline
        self._streams = streams
        self._memory = memory
        self._host = host
        self._kernels = kernels
        self._copies = copies
        self._communicate = communicate
        self._library = torch.library.Library("aten", "IMPL")

    def replace_cuda_kernels(self) -> None:
        """For the code that switches dispatch modes off, as `print` and `torch.tensor` do."""
        names = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # PyTorch warns of each kernel that is replaced
            for name in ["aten::copy_", *(name for name in names if name.startswith("aten::"))]:
                op = _operator(name)
                effects = effects_of(op)
                launches = effects.kind is not Kind.VIEW and not _only_allocates(effects)
                if launches or effects.name == "record_stream":
                    kernel = functools.partial(self._run_below_mode, op)
                    self._library.impl(op, kernel, "CUDA")

    def _run_below_mode(self, op: OpOverload, /, *args: Any, **kwargs: Any) -> Any:
        with unrecorded():
            return self.run(op, args, kwargs)

    def run(self, op: OpOverload, args: Arguments, kwargs: Options) -> Any:
        with TURN:
            return self._run(op, args, kwargs)

    def _run(self, op: OpOverload, args: Arguments, kwargs: Options) -> Any:
        effects = effects_of_call(op, args, kwargs)
        kind = effects.kind
        if kind is Kind.VIEW:
            if effects.name == "record_stream" and args[0].is_cuda:
                return self._record_stream(*args)
            return op(*args, **kwargs)
        if kind is Kind.COLLECTIVE:
            return self._communicate(self, op, args, kwargs)
        if kind is Kind.CUSTOM:
            with TURN.given_up():  # its body may wait for another thread
                return self.reenter(op, args, kwargs)
        if kind is Kind.COMPOSITE and not self._has_cuda_kernel(op):
            with pushed(self):
                return op._op_dk(DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if _only_allocates(effects):
            result = self._copies.run(lambda: op(*args, **kwargs), effects.name, [])
            self._memory.catch_up(effects.name, [t for t in tensors_in(result) if _is_plain(t)])
            return result

        operands = list(effects.tensors(args, kwargs))
        devices = {tensor.device for mode, tensor in operands if mode}
        asked = kwargs.get("device") or next((t.device for mode, t in operands if not mode), None)
        if asked is not None:
            devices.add(asked if asked.type != "cuda" else _with_index(asked))
        gpu = next((device.index for device in devices if device.type == "cuda"), None)
        if gpu is None:
            return self._host.run_operator(op, effects, args, kwargs, operands)
        if len(devices) > 1 and kind is Kind.COPY:
            return self._copy_between_devices(op, effects, args, kwargs)
        if len(devices) > 1 and effects.name in _PARTLY_ON_HOST:
            with pushed(self):
                return op._op_dk(DispatchKey.CompositeExplicitAutograd, *args, **kwargs)
        if any(_is_beyond_kernels(mode, tensor) for mode, tensor in operands):
            return self.reenter(op, args, kwargs)
        return self._kernels.run(op, effects, args, kwargs, gpu)

    @staticmethod
    @functools.cache
    def _has_cuda_kernel(op: OpOverload) -> bool:
        return torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), DispatchKey.CUDA)

    def _copy_between_devices(
        self, op: OpOverload, effects: Effects, args: Arguments, kwargs: Options
    ) -> Any:
        tensors = [t for t in tensors_in(args) if not _is_beyond_kernels("w", t)]
        self._memory.catch_up(effects.name, [tensor for tensor in tensors if tensor.is_cuda])
        key = DispatchKey.CompositeExplicitAutograd if tensors else None  # CUDA's is replaced
        return self._copies.run(lambda: self.reenter(op, args, kwargs, key), effects.name, tensors)

    def _record_stream(self, tensor: torch.Tensor, stream: torch.Stream) -> None:
        self._memory.catch_up()
        storage = tensor.untyped_storage()
        block = self._memory.find(storage.data_ptr())
        if block is not None and storage.resizable():  # the allocator ignores an alias by DLPack
            block.is_marked = True
            self._timeline.record_stream(block.id, self._streams.of_object(stream), "explicit")


def _with_index(device: torch.device) -> torch.device:
    return device if device.index is not None else torch.device("cuda", torch._C._cuda_getDevice())


def _is_plain(tensor: torch.Tensor) -> bool:
    return tensor.is_cuda and tensor.layout is torch.strided and not tensor.is_nested


def _is_beyond_kernels(mode: str, tensor: torch.Tensor) -> bool:
    """PyTorch's own code runs for these, and what that launches is not attributed."""
    if tensor.is_nested or tensor.is_quantized:
        return True
    return tensor.layout is not torch.strided and mode != "r"
