"""Runs a Triton kernel in Triton's own interpreter, and sees each address that it touches."""

import functools
import inspect
import itertools
import re
import threading
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.language.extra import libdevice
from triton.runtime import interpreter as base
from triton.runtime.jit import JITFunction

from streamproof.patches import AnyFunction, Patches

# Given a mode, addresses and the size of an element. It raises if they may not be touched, and
# says whether the access is carried out. If not, a load gives zeros.
Touch = Callable[[str, Any, int], bool]

_MOST_STEPS = 4096  # loads and stores in one launch; a kernel may also spin on another program
_ELEMENTS_PER_STEP = 2048  # a wider one counts as several
_TORCH_NAMES = {"nearbyint": "round", "rint": "round", "llrint": "round", "finitef": "isfinite"}

_lock = threading.Lock()  # the interpreter patches the whole language while it runs


class TooLongError(Exception):
    pass


def _widened(value: Any) -> Any:
    """The interpreter holds a bfloat16 as its bits, and would do integer arithmetic on those."""
    if not isinstance(value, base.TensorHandle) or value.dtype != tl.bfloat16:
        return value
    return base.TensorHandle((value.data.astype(np.uint32) << 16).view(np.float32), tl.float32)


def _narrowed(value: Any) -> Any:
    bits = torch.from_numpy(np.array(value.data, np.float32)).bfloat16().view(torch.int16)
    return base.TensorHandle(bits.numpy().view(np.uint16), tl.bfloat16)


def _cast(cast: AnyFunction, value: Any, to: Any, *_rounding: object) -> Any:
    if to.scalar == tl.bfloat16 and not value.dtype.is_fp8():
        return _narrowed(_widened(value))
    return cast(_widened(value), to, *_rounding)


def _arithmetic(operate: AnyFunction, *operands: Any) -> Any:
    wide = list(map(_widened, operands))
    result = operate(*wide)
    was_narrow = any(a is not b for a, b in zip(wide, operands, strict=True))
    return _narrowed(result) if was_narrow and result.data.dtype.kind == "f" else result


def _tensor(data: Any, dtype: Any) -> Any:
    return base.ReduceScanOpInterface(None, None).to_tensor(data, dtype)


def _combined(scan: Any, like: Sequence[Any], left: list[Any], right: list[Any]) -> list[Any]:
    operands = [_tensor(data, t.dtype) for data, t in zip(left + right, [*like] * 2, strict=True)]
    results = scan.combine_fn(*operands)
    return [each.handle.data for each in (results if isinstance(results, tuple) else (results,))]


def _reduce(reduce: Any, inputs: Sequence[Any]) -> list[Any]:
    """In pairs, on whole arrays. The interpreter's own goes through one element at a time."""
    flat, axis = reduce.unravel(inputs, reduce.axis)
    parts = [np.moveaxis(each.handle.data, axis, 0) for each in flat]
    while len(parts[0]) > 1:
        parts = _combined(reduce, inputs, [p[::2] for p in parts], [p[1::2] for p in parts])
    ones = [1] * len(inputs[0].shape)
    if not reduce.keep_dims:
        parts = [part[0] for part in parts]
    else:
        parts = [p.reshape(ones) if reduce.axis is None else np.moveaxis(p, 0, axis) for p in parts]
    return [_tensor(part, each.dtype) for part, each in zip(parts, inputs, strict=True)]


def _scan(scan: Any, inputs: Sequence[Any]) -> list[Any]:
    parts, step = [np.moveaxis(each.handle.data, scan.axis, 0) for each in inputs], 1
    while step < len(parts[0]):
        sums = _combined(scan, inputs, [np.roll(part, step, 0) for part in parts], parts)
        parts = [np.concatenate([p[:step], s[step:]]) for p, s in zip(parts, sums, strict=True)]
        step *= 2
    pairs = zip(parts, inputs, strict=True)
    return [_tensor(np.moveaxis(part, 0, scan.axis), each.dtype) for part, each in pairs]


def _library_function(name: str, *operands: Any) -> Any:
    tensors = [base.interpreter_semantic.to_tensor(operand) for operand in operands]
    function = getattr(
        torch, _TORCH_NAMES.get(name) or re.sub("^fast_(.*)f$|_r[nzud]$", r"\1", name)
    )
    result = function(*(torch.from_numpy(np.array(_widened(t.handle).data)) for t in tensors))
    dtype = tl.float64 if tensors[0].dtype == tl.float64 else tl.float32
    dtype = tl.int1 if result.dtype is torch.bool else tl.int64 if name == "llrint" else dtype
    data = result.numpy()
    return _tensor(data if any(t.shape for t in tensors) else data[0], dtype)


@functools.cache
def _rewritten(function: AnyFunction) -> Any:
    return base.FunctionRewriter(function).rewrite_ast()


def _argument(value: Any) -> Any:
    return _tensor(value, tl.float32) if isinstance(value, float) else base._implicit_cvt(value)


def _patch(patches: Patches, touch: Touch) -> None:
    builder, steps = base.interpreter_builder, 0

    def watch(name: str, mode: str, pointer_at: int, mask_at: int | None) -> None:
        def access(carry_out: AnyFunction, *args: Any, **kwargs: Any) -> Any:
            nonlocal steps
            pointers = args[pointer_at]
            steps += 1 + pointers.data.size // _ELEMENTS_PER_STEP
            if steps > _MOST_STEPS:
                raise TooLongError
            mask = True if mask_at is None else args[mask_at].data.astype(bool)
            size = max(pointers.get_element_ty().primitive_bitwidth // 8, 1)
            if touch(mode, pointers.data[np.broadcast_to(mask, pointers.data.shape)], size):
                return carry_out(*args, **kwargs)
            dtype = pointers.get_element_ty()
            return base.TensorHandle(np.zeros_like(pointers.data, base._get_np_dtype(dtype)), dtype)

        patches.wrap(builder, name, access)

    watch("create_masked_load", "r", 0, 1)
    watch("create_masked_store", "w", 0, 2)
    watch("create_atomic_rmw", "u", 1, 3)
    watch("create_atomic_cas", "u", 0, None)
    for name in ("cast_impl", "create_fp_to_fp"):
        patches.wrap(builder, name, _cast)
    for name in ("unary_op", "binary_op", "ternary_op", "create_fma"):
        patches.wrap(builder, name, _arithmetic)
    patches.wrap(builder, "create_dot", lambda dot, *operands: dot(*map(_widened, operands)))
    patches.set(builder, "get_bf16", lambda value: _narrowed(builder.get_fp32(value)))
    patches.set(builder, "options", base.InterpreterOptions(debug=True, sanitize_overflow=False))
    patches.set(base.ReduceOps, "generic_reduce", _reduce)
    patches.set(base.ScanOps, "generic_scan", _scan)
    patches.set(JITFunction, "__call__", lambda own, *a, **kw: _rewritten(own.fn)(*a, **kw))
    for name, member in list(vars(libdevice).items()):
        if inspect.isfunction(member):
            patches.set(libdevice, name, functools.partial(_library_function, name))
    # It patches those modules of the language that the given function's own module has.
    language = types.SimpleNamespace(__globals__={"tl": tl, "core": tl.core})
    patches.on_undo(base._patch_lang(language).restore)


def interpret(
    kernel: Any,
    arguments: dict[str, Any],
    grid: Sequence[int],
    touch: Touch,
    only: Sequence[int] | None = None,
) -> None:
    """Every program, or only one. A pointer is anything that has `data_ptr()` and `dtype`."""
    sizes = (*grid, 1, 1)[:3]
    if only is None and sizes[0] * sizes[1] * sizes[2] > _MOST_STEPS:
        raise TooLongError
    programs = itertools.product(*map(range, sizes)) if only is None else [(*only, 0, 0)[:3]]
    patches = Patches()
    with _lock, np.errstate(all="ignore"):
        try:
            _patch(patches, touch)
            constants = {each.name for each in kernel.params if each.is_constexpr}
            given = {k: v if k in constants else _argument(v) for k, v in arguments.items()}
            base.interpreter_builder.set_grid_dim(*sizes)
            for program in programs:
                base.interpreter_builder.set_grid_idx(*program)
                kernel(**given)
        finally:
            patches.undo()
