"""What an operator gives if all the elements of each operand are alike, worked out on one.

So `isnan(x).float().max()` of a tensor that was not computed is 0, and no step is skipped for it.
"""

import cmath
import enum
import functools
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import torch
from torch._ops import OpOverload

from streamproof.dispatch import Arguments, Options, named_arguments
from streamproof.gpu.shapes import is_elementwise, operands_of
from streamproof.tensors import CPU, map_tensors, tensors_in
from streamproof.values import Scalar, stand_in

ValueOf = Callable[[torch.Tensor], Scalar]
# The value of each operand after the call, and that of each tensor of the result.
Outcome = tuple[list[Scalar], list[Scalar]]

_MOST_KNOWN = 256  # an optimizer's scalars differ in each step
_ZEROS = "zeros zeros_like new_zeros zero_ zero _foreach_zero_".split()
_ONES = "ones ones_like new_ones".split()
_FULL = "full full_like new_full".split()
_SELECTING = (
    "index _unsafe_index index_select gather take embedding repeat flip roll amax amin aminmax "
    "mean any all cat stack split_with_sizes_copy".split()
)
_UPDATING = "_amp_foreach_non_finite_check_and_unscale_ _fused_adam_ _fused_adamw_ _fused_sgd_"

_known: dict[Hashable, Outcome | None] = {}


class Rule(enum.Enum):
    CONSTANT = enum.auto()
    ELEMENTWISE = enum.auto()
    SELECTING = enum.auto()  # its result holds elements of its first argument
    ADDING = enum.auto()


@functools.cache
def rule_of(op: OpOverload) -> Rule | None:
    name = op._schema.name.partition("::")[2]
    if torch.Tag.nondeterministic_seeded in op.tags:
        return None
    if name in (*_ZEROS, *_ONES, *_FULL):
        return Rule.CONSTANT
    if name in _SELECTING or (name in ("max", "min") and len(op._schema.arguments) == 1):
        return Rule.SELECTING
    if name in ("sum", "count_nonzero"):
        return Rule.ADDING
    return Rule.ELEMENTWISE if is_elementwise(op) or name in _UPDATING.split() else None


def as_element(value: Scalar, dtype: torch.dtype) -> Scalar:
    if value == 0:
        return 0
    wide = torch.tensor(value, dtype=torch.float64 if type(value) is float else None, device=CPU)
    return wide.to(dtype).item()


def finite(value: Scalar, dtype: torch.dtype) -> Scalar:
    """A made-up value must not look like an overflow."""
    return value if cmath.isfinite(value) else stand_in(dtype)


def common_value(
    op: OpOverload, args: Arguments, kwargs: Options, value_of: ValueOf, result: torch.Tensor
) -> Scalar | None:
    """For every rule but the elementwise one."""
    name, rule = op._schema.name.partition("::")[2], rule_of(op)
    if rule is Rule.CONSTANT:
        value = named_arguments(op, args, kwargs).get("fill_value", int(name in _ONES))
        return as_element(value, result.dtype)
    sources = [tensor for tensor in tensors_in(args[0]) if tensor.numel() > 0]
    found = set(map(value_of, sources))
    if len(found) != 1:
        return None
    value = bool(found.pop()) if name in ("any", "all", "count_nonzero") else found.pop()
    if rule is Rule.ADDING:
        value *= sources[0].numel() // max(result.numel(), 1)
    return as_element(value, result.dtype)


def _key(value: Any, value_of: ValueOf) -> object:
    if isinstance(value, torch.Tensor):
        return value_of(value), value.dtype, value.dim() == 0
    if type(value) in (list, tuple):
        return tuple([_key(item, value_of) for item in value])
    return type(value), value


def _items(tensors: Iterable[torch.Tensor]) -> list[Scalar]:
    return [tensor.item() for tensor in tensors]


def on_one_element(
    op: OpOverload, args: Arguments, kwargs: Options, value_of: ValueOf
) -> Outcome | None:
    """None if the CPU cannot work it out."""

    def element(tensor: torch.Tensor) -> torch.Tensor:
        shape = (1,) if tensor.dim() else ()
        return torch.full(shape, value_of(tensor), dtype=tensor.dtype, device=CPU)

    key = (op, *kwargs, _key((*args, *kwargs.values()), value_of))
    if key not in _known:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        try:
            args, kwargs = map_tensors(element, (args, kwargs))
            kwargs.pop("pin_memory", None)
            result = args[0] if op is torch.ops.aten._pin_memory.default else op(*args, **kwargs)
            _known[key] = _items(operands_of(args, kwargs)), _items(tensors_in(result))
        except RuntimeError:
            _known[key] = None
    return _known.get(key)
