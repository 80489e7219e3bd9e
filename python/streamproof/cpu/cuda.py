"""`torch.cuda` and `torch.accelerator` of a machine with one GPU for each rank."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch
import torch.cuda.nccl

from streamproof import launchers, native
from streamproof.cpu import streams
from streamproof.cpu.parts import parts
from streamproof.cpu.placement import as_device
from streamproof.patches import AnyFunction, Patches, returning

_MEMORY = 80 << 30
_PROPERTIES = SimpleNamespace(
    name="streamproof virtual GPU", major=8, minor=0, total_memory=_MEMORY, multi_processor_count=1
)

_DO_NOTHING = (
    "init _lazy_init empty_cache empty_host_cache ipc_collect manual_seed manual_seed_all seed "
    "seed_all set_rng_state set_rng_state_all reset_peak_memory_stats reset_max_memory_allocated "
    "reset_max_memory_cached reset_accumulated_memory_stats set_per_process_memory_fraction "
    "set_sync_debug_mode"
).split()
_ZERO = (
    "memory_allocated max_memory_allocated memory_reserved max_memory_reserved memory_cached "
    "max_memory_cached utilization initial_seed"
).split()
_TRUE = "is_available is_initialized is_bf16_supported is_tf32_supported".split()


def _index_of(device: Any) -> int:
    return parts().memory.gpu(as_device(device)).index


def _set_device(device: Any) -> None:
    if not isinstance(device, int) or device >= 0:
        parts().memory.device_index = _index_of(device)


def _current_device() -> int:
    return parts().memory.device_index


@contextlib.contextmanager
def _on_device(device: Any) -> Iterator[None]:
    before = parts().memory.device_index
    _set_device(device)
    try:
        yield
    finally:
        parts().memory.device_index = before


def _rng_state(device: object = None) -> torch.Tensor:
    return torch.zeros(16, dtype=torch.uint8, device="cpu")  # a seed and an offset


def _answers() -> dict[str, object]:
    return {
        **dict.fromkeys(_DO_NOTHING, returning(None)),
        **dict.fromkeys(_ZERO, returning(0)),
        **dict.fromkeys(_TRUE, returning(True)),
        **dict.fromkeys(("set_device", "set_device_idx", "set_device_index"), _set_device),
        **dict.fromkeys(
            ("current_device", "current_device_idx", "current_device_index"), _current_device
        ),
        **dict.fromkeys(("device", "device_index"), _on_device),
        **dict.fromkeys(("mem_get_info", "get_memory_info"), returning((_MEMORY, _MEMORY))),
        "current_accelerator": returning(torch.device("cuda")),
        "device_count": launchers.gpu_count,
        "get_device_properties": returning(_PROPERTIES),
        "get_device_name": returning(_PROPERTIES.name),
        "get_device_capability": returning((_PROPERTIES.major, _PROPERTIES.minor)),
        "is_current_stream_capturing": returning(False),
        "memory_stats": lambda device=None: defaultdict(int),
        "memory_summary": returning(""),
        "get_rng_state": _rng_state,
        "get_rng_state_all": lambda: [_rng_state()],
        "default_generators": (torch.default_generator,) * max(parts().world.ranks, native.GPUS),
        "Stream": streams.Stream,
        "ExternalStream": streams.ExternalStream,
        "Event": streams.Event,
        "StreamContext": streams.StreamContext,
        "stream": streams.StreamContext,
        "current_stream": streams.current_stream,
        "default_stream": streams.default_stream,
        "set_stream": streams.set_stream,
        "synchronize": streams.synchronize,
    }


def _cpu_if_cuda(device_type: object) -> object:
    return "cpu" if device_type == "cuda" else device_type


def _autocast(init: AnyFunction, self: object, device_type: str, *args: Any, **kw: Any) -> None:
    if device_type == "cuda" and not args and kw.get("dtype") is None:
        kw["dtype"] = torch.float16
    init(self, _cpu_if_cuda(device_type), *args, **kw)


def _ask_autocast(ask: AnyFunction, device_type: str = "cuda") -> Any:
    return ask(_cpu_if_cuda(device_type))


class _GeneratorType(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)


class _Generator(torch._C.Generator, metaclass=_GeneratorType):
    def __new__(cls, device: object = None) -> Any:
        return torch._C.Generator()


def install(patches: Patches) -> None:
    answers = _answers()
    modules = [torch.cuda, torch.cuda.memory, torch.cuda.random, torch.cuda.streams]
    for module in [*modules, getattr(torch, "accelerator", None)]:
        for name in answers.keys() & set(dir(module)):
            patches.set(module, name, answers[name])
    for name in ("range_push", "range_pop", "range_start", "range_end", "mark"):
        patches.set(torch.cuda.nvtx, name, returning(0))
    patches.set(torch.cuda.nccl, "version", returning((2, 28, 9)))
    patches.set(torch._C, "_get_accelerator", returning(torch.device("cuda")))
    patches.set(torch, "Stream", streams.Stream)
    patches.set(torch, "Event", streams.Event)
    patches.set(torch, "Generator", _Generator)

    for name in ("StreamContext", "stream", "current_stream"):
        patches.set(torch.cpu, name, answers[name])
    patches.set(torch.cpu, "Stream", streams.CpuStream)
    patches.set(torch.cpu, "Event", streams.CpuEvent)
    patches.set(torch.cpu, "synchronize", streams.synchronize_cpu)

    patches.wrap(torch.autocast, "__init__", _autocast)
    patches.wrap(torch, "is_autocast_enabled", _ask_autocast)
    patches.wrap(torch, "get_autocast_dtype", _ask_autocast)
    for name in "BFloat16 Bool Byte Char Double Float Half Int Long Short".split():
        legacy = getattr(torch, f"{name}Tensor")
        patches.set(torch.cuda, f"{name}Tensor", functools.partial(_legacy_tensor, legacy))


def _legacy_tensor(legacy: AnyFunction, *args: Any) -> Any:
    return legacy(*args).cuda()
