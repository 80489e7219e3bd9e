"""The shapes of an operator's results, from its meta kernel, which is asked once for each call."""

import functools
from collections.abc import Hashable
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload

from streamproof.dispatch import Arguments, Options, named_arguments
from streamproof.gpu.cuda_only import FORMULAS
from streamproof.patches import identity
from streamproof.tensors import map_tensors, tensors_in

_META = torch.device("meta")
_MOST_KNOWN = 1 << 15
_WIDEST_ELEMENT = 8


class Shapes(NamedTuple):
    result: Any  # with meta tensors, which all like calls share
    operands: list[torch.Tensor]  # as they are after the call, since an `out=` may be resized


_known: dict[Hashable, Shapes | Exception] = {}


def operands_of(args: Arguments | list[Any], kwargs: Options) -> list[torch.Tensor]:
    return [*tensors_in(args), *tensors_in(list(kwargs.values()))]


@functools.cache
def is_elementwise(op: OpOverload) -> bool:
    name = op._schema.name.partition("::")[2]
    if name.startswith("_foreach_"):
        return not any(word in name for word in ("norm", "_max", "powsum", "_mm")) or (
            "maximum" in name or "clamp" in name
        )
    others = "_to_copy copy_ copy clone _pin_memory masked_fill masked_fill_ fill fill_ zero_"
    return torch.Tag.pointwise in op.tags or name in others.split()


def signature(value: Any, with_floats: bool) -> object:
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype
    kind = type(value)
    if kind is list or kind is tuple:
        return tuple([signature(item, with_floats) for item in value])
    if kind is torch.Generator or (kind is float and not with_floats):
        return kind
    return kind, value


def _infer(op: OpOverload, args: Arguments, kwargs: Options) -> Shapes | Exception:
    def to_meta(tensor: torch.Tensor) -> torch.Tensor:
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=_META)

    try:
        args, kwargs = map_tensors(to_meta, (args, kwargs))
        operands = operands_of(args, kwargs)
        if op is torch.ops.aten._pin_memory.default:
            return Shapes(torch.empty_like(args[0]), operands)
        names = [argument.name for argument in op._schema.arguments if argument.kwarg_only]
        placed = {"device": _META, "pin_memory": False, "generator": None}
        kwargs |= {name: value for name, value in placed.items() if name in names}
        try:
            return Shapes(op(*args, **kwargs), operands)
        except NotImplementedError:
            formula = FORMULAS.get(op._schema.name)
            if formula is None:
                raise
            return Shapes(formula(None, **named_arguments(op, args, kwargs)), operands)
    except Exception as error:  # meta kernels are Python, and raise anything
        return error.with_traceback(None)  # its frames would keep the script's tensors alive


def shapes_of(op: OpOverload, args: Arguments, kwargs: Options) -> Shapes | Exception:
    """An exception if the arguments are wrong, or the shapes depend on values."""
    if any(tensor.layout is not torch.strided for tensor in operands_of(args, kwargs)):
        is_update = op._schema.is_mutable and is_elementwise(op) and "out" not in kwargs
        if not (is_update and getattr(args[0], "layout", None) is torch.strided):
            return NotImplementedError("it has a sparse tensor")
        own = [torch.empty(t.shape, dtype=t.dtype, device=_META) for t in operands_of(args, kwargs)]
        return Shapes(own[0], own)
    key = (op, *kwargs, signature((*args, *kwargs.values()), not is_elementwise(op)))
    shapes = _known.get(key)
    if shapes is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        shapes = _infer(op, args, kwargs)
        if isinstance(shapes, Exception):
            shapes.__context__ = shapes.__cause__ = None
        _known[key] = shapes
    return shapes


def result_with(shapes: Shapes, operands: list[torch.Tensor], make: Any) -> Any:
    """The result, with the call's own operands in it and `make(meta)` for each new tensor."""
    own = dict(zip(map(identity, shapes.operands), operands, strict=True))
    return map_tensors(lambda t: own[identity(t)] if identity(t) in own else make(t), shapes.result)


def may_reach(op: OpOverload, args: Arguments, kwargs: Options, size: float) -> bool:
    """Whether a result could have so many bytes. It spares small calls their meta kernels."""
    bound: float = _WIDEST_ELEMENT
    if is_elementwise(op):
        for shape in {tensor.shape for tensor in operands_of(args, kwargs)}:
            bound *= shape.numel()
        return bound >= size
    pending = [*args, *kwargs.values()]
    while pending and bound < size:
        value = pending.pop()
        if isinstance(value, torch.Tensor):
            bound *= max(value.numel(), 1)
        elif type(value) in (list, tuple):
            bound *= max(len(value), 1)
            pending += value
        elif type(value) in (int, float) and value != 0:
            bound *= max(abs(value), 1 / abs(value) if "range" in op._schema.name else 1)
    return not bound < size
