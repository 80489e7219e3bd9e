"""The ways to a tensor's memory that bypass the dispatcher."""

import functools
from typing import Any

import torch

from streamproof.cpu.memory import Place
from streamproof.cpu.parts import parts
from streamproof.cpu.placement import as_device
from streamproof.cpu.streams import Stream
from streamproof.patches import AnyFunction, Patches
from streamproof.tensors import CPU, has_memory

Tensor = torch.Tensor


def _record_stream(_method: AnyFunction, self: Tensor, stream: Stream) -> None:
    memory = parts().memory
    block = memory.find(self)
    if block is not None:
        memory.record_stream(block, stream.stream_id, "explicit")


def _resize(method: AnyFunction, self: torch.UntypedStorage, size: int) -> Any:
    result = method(self, size)
    block = parts().memory.find_storage(self)
    if block is not None:
        parts().memory.resize(block, size)
    return result


def _read(name: str, method: AnyFunction, self: Tensor, *args: Any, **kwargs: Any) -> Any:
    parts().accesses.log_host_read(name, self)
    return method(self, *args, **kwargs)


def _numpy(method: AnyFunction, self: Tensor, *args: Any, **kwargs: Any) -> Any:
    array = _read("numpy", method, self, *args, **kwargs)
    block = parts().memory.find(self)
    if block is not None and block.place is Place.PINNED:
        parts().arrays.note_array(block, array)
    return array


def _bytes_of(storage: torch.UntypedStorage) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=CPU).set_(storage)


def _clone(method: AnyFunction, self: torch.UntypedStorage) -> Any:
    """`copy.deepcopy` comes here."""
    block = parts().memory.find_storage(self)
    if block is None or block.place is not Place.DEVICE:
        return method(self)
    return _bytes_of(self).clone().untyped_storage()


def _save(method: AnyFunction, storage: torch.UntypedStorage) -> Any:
    """`torch.save` asks where each storage is, and then copies it to the host."""
    block = parts().memory.find_storage(storage)
    if block is None:
        return method(storage)
    parts().accesses.log_host_read("save", _bytes_of(storage))
    return method(storage) if block.device is CPU else str(block.device)


def _load(method: AnyFunction, storage: torch.UntypedStorage, location: Any) -> Any:
    device = as_device(location)
    if device is None or device.type != "cuda" or not has_memory(_bytes_of(storage)):
        return method(storage, location)
    return _bytes_of(storage).to(device).untyped_storage()


def install(patches: Patches) -> None:
    patches.wrap(Tensor, "record_stream", _record_stream)
    patches.wrap(Tensor, "tolist", functools.partial(_read, "tolist"))
    patches.wrap(Tensor, "__repr__", functools.partial(_read, "print"))
    patches.wrap(Tensor, "numpy", _numpy)
    patches.wrap(torch.UntypedStorage, "resize_", _resize)
    patches.wrap(torch.UntypedStorage, "clone", _clone)
    patches.wrap(torch.serialization, "location_tag", _save)
    patches.wrap(torch.serialization, "default_restore_location", _load)
