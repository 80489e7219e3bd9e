"""Lets a script put tensors on `cuda`, pin them, and ask where they are."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
import torch.jit._builtins
import torch.utils._device

from streamproof.cpu.memory import Block, Place
from streamproof.cpu.operations import Target
from streamproof.cpu.parts import parts
from streamproof.patches import AnyFunction, Patches
from streamproof.tensors import CPU, has_memory, tensors_in

Tensor = torch.Tensor

_FACTORIES = (
    "arange bartlett_window blackman_window empty empty_like empty_permuted empty_strided eye full "
    "full_like hamming_window hann_window kaiser_window linspace logspace normal ones ones_like "
    "rand rand_like randint randint_like randn randn_like randperm scalar_tensor tril_indices "
    "triu_indices zeros zeros_like"
).split()
_FROM_DATA = ("tensor", "as_tensor", "asarray")
_METHOD_FACTORIES = "new_empty new_empty_strided new_full new_ones new_zeros".split()

_RealDevice = torch.device
_parse_to = torch._C._nn._parse_to


def as_device(device: Any) -> torch.device | None:
    if isinstance(device, int):
        return _RealDevice("cuda", device)
    return None if device is None else _RealDevice(device)


class _LikeDevice(type):
    """For `torch.device(0)`, which asks C++ for the accelerator. The real type is final."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs:
            return as_device(args[0]) or _RealDevice(*args)
        return _RealDevice(*args, **kwargs)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _RealDevice)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is _RealDevice

    def __hash__(cls) -> int:
        return hash(_RealDevice)

    def __getattr__(cls, name: str) -> Any:
        return getattr(_RealDevice, name)


def _target_of(device: torch.device | None) -> Target | None:
    if device is not None and device.type == "cuda":
        return Target(Place.DEVICE, parts().memory.gpu(device))
    if device is not None and device.type == "cpu" and not parts().memory.cpu_is_device:
        return Target(Place.PAGEABLE)
    return None


@contextlib.contextmanager
def _placing(target: Target) -> Iterator[None]:
    """Whatever is allocated meanwhile goes to `target`."""
    recording = parts()
    if target.place is Place.DEVICE:
        recording.current.admits_thread()
    before = recording.operations.target
    recording.operations.target = target
    try:
        yield
    finally:
        recording.operations.target = before


def _gpu_block(tensor: Tensor) -> Block | None:
    block = parts().memory.find(tensor)
    return block if block is not None and block.device is not CPU else None


def _make(factory: AnyFunction, *args: Any, **kwargs: Any) -> Any:
    target = _target_of(as_device(kwargs.get("device")))
    if target is None:
        tensor = factory(*args, **kwargs)
    else:
        with _placing(target):
            tensor = factory(*args, **{**kwargs, "device": CPU})
    if (block := parts().memory.find(tensor)) is not None:
        block.guessed = False
    return tensor


def _default_device() -> torch.device | None:
    modes = reversed(torch.overrides._get_current_function_mode_stack())
    return next((m.device for m in modes if isinstance(m, torch.utils._device.DeviceContext)), None)


def _from_data(factory: AnyFunction, data: Any, *args: Any, **kwargs: Any) -> Any:
    """`torch.tensor` fills host memory unseen, and then copies it."""
    for scalar in tensors_in(data) if isinstance(data, (list, tuple)) else ():
        parts().accesses.log_host_read("item", scalar)
    device = as_device(kwargs.get("device", args[1] if len(args) > 1 else None))
    if device is None:
        device = data.device if isinstance(data, Tensor) else _default_device()
    pinned = kwargs.pop("pin_memory", False)
    if not pinned and (device is None or _target_of(device) is None):
        return factory(data, *args, **kwargs)
    requires_grad = kwargs.pop("requires_grad", False)
    tensor = factory(data, *args[:1], **{**kwargs, "device": CPU})
    tensor = tensor.pin_memory() if pinned else tensor.to(device)
    return tensor.requires_grad_() if requires_grad else tensor


def _new(method: AnyFunction, self: Tensor, *args: Any, **kwargs: Any) -> Any:
    if not self.is_cuda or kwargs:
        return method(self, *args, **kwargs)
    if args and isinstance(args[0], (list, tuple)) and not isinstance(args[0], torch.Size):
        return self.new_tensor(args[0])
    with _placing(Target(Place.DEVICE, self.device)):
        return method(self, *args)


def _new_tensor(_method: AnyFunction, self: Tensor, data: Any, **kwargs: Any) -> Tensor:
    return torch.tensor(data, **{"dtype": self.dtype, "device": self.device, **kwargs})


def _parse_move(parse: AnyFunction, *args: Any, **kwargs: Any) -> Any:
    """Gives the device, dtype, non_blocking and memory format that `to` was called with."""
    if args and isinstance(args[0], Tensor):
        args = (args[0].device, args[0].dtype, *args[1:])
    elif args and isinstance(args[0], int):
        args = (as_device(args[0]), *args[1:])
    elif "device" in kwargs:
        kwargs["device"] = as_device(kwargs["device"])
    return parse(*args, **kwargs)


def _to(method: AnyFunction, self: Tensor, *args: Any, **kwargs: Any) -> Any:
    if "device" not in kwargs and (not args or isinstance(args[0], torch.dtype)):
        return method(self, *args, **kwargs)
    copy = kwargs.pop("copy", False)
    flags = [at for at, value in enumerate(args) if isinstance(value, bool)]
    if len(flags) == 2:
        args, copy = args[:-1], args[-1]
    device, dtype, non_blocking, layout = _parse_move(_parse_to, *args, **kwargs)
    options = {"dtype": dtype, "non_blocking": non_blocking, "memory_format": layout}
    target = _target_of(device)
    if target is None:
        return method(self, device=device, copy=copy, **options)
    block = _gpu_block(self)
    if (block.device if block else CPU) == target.device:
        return method(self, device=CPU, copy=copy, **options)
    if non_blocking and target.place is Place.PAGEABLE:
        target = Target(Place.PINNED)
    with _placing(target):
        return method(self, device=CPU, copy=True, **options)


def _cuda(_method: AnyFunction, self: Tensor, device: Any = None, *args: Any, **kw: Any) -> Tensor:
    if device is None and self.is_cuda:
        device = self.device
    return self.to(as_device(device) or "cuda", None, *args, **kw)


def _cpu(_method: AnyFunction, self: Tensor, **kwargs: Any) -> Tensor:
    if parts().memory.cpu_is_device:
        parts().accesses.log_host_read("cpu", self)
    return self.to("cpu", **kwargs)


def _is_pinned(_method: AnyFunction, self: Tensor, device: object = None) -> bool:
    block = parts().memory.find(self)
    return block is not None and block.place is Place.PINNED


def _pin_memory(_method: AnyFunction, self: Tensor, device: object = None) -> Tensor:
    if self.is_pinned():
        return self
    recording = parts()
    if recording.current.is_own_thread():
        with _placing(Target(Place.PINNED)):
            return self.clone()
    pinned = self.clone()  # as on a DataLoader's thread, whose operators are not seen
    if has_memory(pinned):
        recording.memory.adopt(pinned, Place.PINNED, CPU, "pin_memory")
    return pinned


def _type(method: AnyFunction, self: Tensor, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    if dtype is None:
        name = method(self)
        return (
            name.replace("torch.", "torch.cuda.") if self.is_cuda and "cuda" not in name else name
        )
    if isinstance(dtype, functools.partial):  # one of the legacy types of `torch.cuda`
        return method(self.cuda(), dtype.args[0], *args, **kwargs)
    if isinstance(dtype, str) and ".cuda" in dtype:
        return method(self.cuda(), dtype.replace(".cuda", ""), *args, **kwargs)
    return method(self, dtype, *args, **kwargs)


def _wrapper_subclass(make: AnyFunction, *args: Any, **kwargs: Any) -> Any:
    if _target_of(as_device(kwargs.get("device"))) is not None:
        kwargs["device"] = CPU
    return make(*args, **kwargs)


def _group_by_device(group: AnyFunction, *args: Any, **kwargs: Any) -> Any:
    """Its keys come from C++, and moving a tensor to their `cpu` would look like a host sync."""
    return {
        (next(t for t in lists[0] if t is not None).device, dtype): (lists, indices)
        for (_, dtype), (lists, indices) in group(*args, **kwargs).items()
    }


def _one_hot(one_hot: AnyFunction, tensor: Tensor, num_classes: int = -1) -> Any:
    """On the CPU it checks its values with `.item()`, which would look like a host sync."""
    if num_classes < 0 or not tensor.is_cuda:
        return one_hot(tensor, num_classes)
    return tensor.new_zeros(*tensor.shape, num_classes).scatter_(-1, tensor.unsqueeze(-1), 1)


def _install_questions(patches: Patches) -> None:
    real = torch._C.TensorBase

    def device(self: Tensor) -> Any:
        block = _gpu_block(self)
        return block.device if block else real.device.__get__(self)

    patches.set(Tensor, "device", property(device))
    patches.set(Tensor, "is_cuda", property(lambda self: self.device.type == "cuda"))
    patches.set(Tensor, "is_cpu", property(lambda self: self.device.type == "cpu"))
    patches.wrap(Tensor, "get_device", lambda _, self: self.device.index if self.is_cuda else -1)
    patches.wrap(Tensor, "is_pinned", _is_pinned)
    patches.wrap(Tensor, "type", _type)
    patches.wrap(torch._C, "_group_tensors_by_device_and_dtype", _group_by_device)


def install(patches: Patches) -> None:
    # These two remember PyTorch's factories by identity, and must see the real ones.
    torch.utils._device._device_constructors()
    torch.jit._builtins._get_builtin_table()
    for name in _FACTORIES:
        patches.wrap(torch, name, _make)
    for name in _FROM_DATA:
        patches.wrap(torch, name, _from_data)
    patches.set(torch, "device", _LikeDevice("device", (), {"__module__": "torch"}))
    patches.wrap(torch.nn.functional, "one_hot", _one_hot)
    for name in [*_FACTORIES, *_FROM_DATA, "device", "one_hot"]:
        patched = getattr(torch, name, torch.nn.functional.one_hot)
        torch.jit._builtins._register_builtin(patched, f"aten::{name}")
    for name in _METHOD_FACTORIES:
        patches.wrap(Tensor, name, _make)
    patches.wrap(Tensor, "new", _new)
    patches.wrap(Tensor, "new_tensor", _new_tensor)
    patches.wrap(Tensor, "to", _to)
    patches.wrap(Tensor, "cuda", _cuda)
    patches.wrap(Tensor, "cpu", _cpu)
    patches.wrap(Tensor, "type_as", lambda _, self, other: self.to(other))
    patches.wrap(Tensor, "pin_memory", _pin_memory)
    patches.wrap(torch._C._nn, "_parse_to", _parse_move)
    patches.wrap(Tensor, "_make_wrapper_subclass", _wrapper_subclass)
    patches.set(Tensor, "_make_wrapper_subclass", staticmethod(Tensor._make_wrapper_subclass))
    _install_questions(patches)
