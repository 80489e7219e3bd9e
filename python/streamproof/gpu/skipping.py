"""Decides whether an operator is computed, and gives its results fills if it is not."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import torch
from torch._ops import OpOverload

from streamproof import current, made_up, values
from streamproof.dispatch import Arguments, Options, named_arguments
from streamproof.effects import Effects
from streamproof.gpu import routing, shapes, uniform
from streamproof.gpu.uniform import Rule
from streamproof.made_up import ROUTED, SKIPPED, is_unreal
from streamproof.patches import identity
from streamproof.tensors import CPU, has_memory, parts_of_sparse, tensors_in
from streamproof.values import Fill, Region, Scalar

# Gives the result, and why it is made up if it is.
Compute = Callable[[OpOverload, Arguments, Options], tuple[Any, str | None]]

_GATHERING = frozenset("index _unsafe_index index_select gather take embedding".split())
_COMPARING = frozenset({"equal", "allclose"})
_CHECKING = frozenset({"_assert_async", "_linalg_check_errors"})
_SHAPED_BY_SECOND = frozenset({"index", "_unsafe_index", "masked_select"})
# `print` picks out finite values only to choose a format. SyncBatchNorm picks out ranks by their
# batch sizes, which are real, though they travel in one tensor with its statistics.
_HARMLESS_SHAPES = ("torch._tensor_str", "torch.nn.modules._functions")


class Skipped(NamedTuple):
    """The outcome of a call that was not computed."""

    result: Any  # with meta tensors
    fills: list[tuple[Fill, str | None]]  # of each tensor in it, with why that is made up


class NotComputedError(RuntimeError):
    """The operator needs the values of a tensor that is not computed."""


@functools.cache
def _takes_lists(op: OpOverload) -> bool:
    """It does the same to each place of its lists, whose tensors may differ in size."""
    return "_foreach_" in op._schema.name or (
        op._schema.name.startswith("aten::_fused_") and not op._schema.returns
    )


def _is_shape_harmless() -> bool:
    frame: Any = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__") not in _HARMLESS_SHAPES:
        frame = frame.f_back
    return frame is not None


class Evaluation:
    """One call of an operator on CPU tensors. Floats of `limit` bytes or more are large."""

    def __init__(
        self,
        op: OpOverload,
        effects: Effects,
        args: Arguments,
        kwargs: Options,
        compute: Compute,
        limit: float,
    ) -> None:
        self._op = op
        self._effects = effects
        self._args = args
        self._kwargs = kwargs
        self._compute = compute
        self._limit = limit
        self._read: list[torch.Tensor] = []
        self._written: list[tuple[str, torch.Tensor]] = []
        self._unreal: dict[int, Region] = {}  # by the id of the tensor
        self._large: list[torch.Tensor] = []
        self._largest = 0
        for mode, whole in effects.tensors(args, kwargs):
            for tensor in parts_of_sparse(whole) if mode and not whole.is_nested else ():
                self._take(mode, tensor)
        self.made_up = made_up.reason_in(  # why what it reads is
            self._unreal[identity(tensor)]
            for tensor in self._read
            if identity(tensor) in self._unreal
        )
        self._shaping = self._find_shaping()
        self.skipped: Skipped | None = None  # if it has only made new tensors
        self._fills: list[tuple[Fill, str | None]] = []
        self.was_routed = self.has_filled = False
        self.large_bytes_computed = 0

    def _take(self, mode: str, tensor: torch.Tensor) -> None:
        if mode != "w":
            self._read.append(tensor)
        if mode != "r":
            self._written.append((mode, tensor))
        if (region := values.if_unreal(tensor)) is not None:
            self._unreal[identity(tensor)] = region
        size = values.size_of(tensor)
        self._largest = max(self._largest, size)
        if size >= values.limit_for(tensor.dtype, self._limit):
            is_real_source = region is None and self._effects.name in _GATHERING
            if not (is_real_source and tensor is self._args[0]):
                self._large.append(tensor)

    def run(self) -> Any:
        result = self._run()
        if (
            is_unreal(self.made_up)
            and routing.chooses(self._op)
            and self._args[0].is_floating_point()
        ):
            arguments = named_arguments(self._op, self._args, self._kwargs)
            routing.deal(arguments, list(tensors_in(result))[-1])
            self.was_routed, self.skipped = True, None
        return result

    def told_host(self) -> str | None:
        """Why the value, or the size, that it has given the host is made up."""
        if not self.made_up:
            return None
        if self._effects.name in _COMPARING:
            return self.made_up
        regions = (self._unreal.get(identity(tensor)) for tensor in self._shaping)
        return made_up.reason_in(region for region in regions if region is not None)

    def _find_shaping(self) -> list[torch.Tensor]:
        """The operands whose values decide what the host learns."""
        if not (self._effects.returns_value or self._effects.takes_indices):
            return []
        if self._effects.takes_indices:
            return [t for t in tensors_in(self._args[1]) if t.dtype in (torch.bool, torch.uint8)]
        if self._kwargs.get("output_size") is not None:
            return []
        return [self._args[1]] if self._effects.name == "masked_select" else self._read

    def _run(self) -> Any:
        if _takes_lists(self._op):
            count = next(len(value) for value in self._args if type(value) in (list, tuple))
            if count > 1 and (self._unreal or self._largest >= self._limit):
                return self._for_each_place(count)
            if count != 1:
                return self._computed()
        if self._effects.name in _CHECKING and is_unreal(self.made_up):
            return None
        if self._effects.name in _COMPARING and self._large:
            self.made_up = self.made_up if all(map(self._is_uniform, self._read)) else SKIPPED
            same_shape = self._args[0].shape == self._args[1].shape or self._effects.name != "equal"
            return same_shape and (
                is_unreal(self.made_up) or len(set(map(self._value, self._read))) == 1
            )
        if self._effects.name == "sparse_mask" and self._large and self._args[1].is_sparse:
            return self._masked(self._args[0], self._args[1])
        if self._shaping and (result := self._with_shape_from_values()) is not NotImplemented:
            return result
        cheaper = self._is_cheaper_on_one_element()
        if not (
            self._large
            or cheaper
            or shapes.may_reach(self._op, self._args, self._kwargs, self._limit)
        ):
            return self._computed()
        if not self._op._schema.returns and all(t.numel() for _, t in self._written):
            return self._skipped(None) if self._large or cheaper else self._computed()
        found = shapes.shapes_of(self._op, self._args, self._kwargs)
        if isinstance(found, Exception):
            if self._largest > values.MOST_COMPUTED and self._large:
                if not isinstance(found, NotImplementedError):  # the script's own mistake
                    raise RuntimeError(f"{self._op._schema.name}: {found}")
                self._refuse("has no rule for the shape of its result")
            return self._computed()
        results = list(tensors_in(found.result))
        if uniform.rule_of(self._op) is Rule.CONSTANT:
            cheaper = any(result.nbytes >= self._limit for result in results)
        if self._large or cheaper or any(map(self._is_large, results)):
            return self._skipped(found)
        return self._computed()

    def _masked(self, source: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """`sparse_mask`, which has no meta kernel. Its result has the indices of the mask."""
        if source.shape != mask.shape:
            raise RuntimeError("sparse_mask(): operands have incompatible sizes")
        values.materialise(mask._indices())
        entries = torch.empty(mask._values().shape, dtype=source.dtype, device=CPU)
        self._filled(entries, None)
        sizes = (mask.sparse_dim(), mask.dense_dim(), mask.shape)
        return torch.ops.aten._sparse_coo_tensor_with_dims_and_tensors(  # type: ignore[no-any-return]
            *sizes,
            values.clone(mask._indices()),
            entries,
            dtype=source.dtype,
            layout=mask.layout,
            device=CPU,
            is_coalesced=mask.is_coalesced(),
        )

    def _is_large(self, tensor: torch.Tensor) -> bool:
        return values.size_of(tensor) >= values.limit_for(tensor.dtype, self._limit)

    def _is_uniform(self, tensor: torch.Tensor) -> bool:
        region = self._unreal.get(identity(tensor))
        return tensor.numel() <= 1 or (
            region is not None and region.uniform_value(tensor.dtype) is not None
        )

    def _value(self, tensor: torch.Tensor) -> Scalar:
        region = self._unreal.get(identity(tensor))
        value = None if region is None else region.uniform_value(tensor.dtype)
        if value is not None:
            return value
        if tensor.numel() == 1 and any(tensor is read for read in self._read):
            values.materialise(tensor)
            return tensor.item()
        return values.stand_in(tensor.dtype)

    def _sources(self) -> list[torch.Tensor]:
        """The operands that its results are uniform with."""
        if uniform.rule_of(self._op) is Rule.SELECTING:
            return list(tensors_in(self._args[0]))
        return self._read

    def _is_cheaper_on_one_element(self) -> bool:
        """Nothing is lost then, whatever its size."""
        if not self._unreal or self._largest < values.LEAST_FILLED:
            return False
        rule, sources = uniform.rule_of(self._op), self._sources()
        if rule is None or not all(map(self._is_uniform, sources)):
            return False
        if rule is Rule.SELECTING and len(set(map(self._value, sources))) > 1:
            return False
        return any(tensor.numel() > 1 for tensor in sources)

    def _refuse(self, why: str) -> NoReturn:
        what = f"calls {self._op._schema.name}, which {why}"
        recording = current.session()
        recording.forbid_safe(what)  # the script may catch the error
        raise NotComputedError(
            f"streamproof: {recording.sites.here().place} {what}. Tensors of {values.large_bytes} "
            "bytes or more are not computed; raise that with `record --large-bytes`"
        )

    def _with_shape_from_values(self) -> Any:
        """NotImplemented if the shapes of its arguments are enough."""
        name, args, shaping = self._effects.name, self._args, self._shaping
        if torch.Tag.dynamic_output_shape not in self._op.tags:
            return NotImplemented
        for tensor in shaping:
            region = self._unreal.get(identity(tensor))
            is_skipped = region is not None and region.made_up == SKIPPED
            if (
                is_skipped or any(tensor is large for large in self._large)
            ) and not _is_shape_harmless():
                self._refuse("gives a shape that depends on values that were not computed")
        if name not in _SHAPED_BY_SECOND or not self._is_large(args[0]):
            return self._computed()
        for tensor in shaping:
            values.materialise(tensor)
        if name == "masked_select":
            shape = torch.broadcast_shapes(args[0].shape, args[1].shape)
            count = int(args[1].count_nonzero()) * (shape.numel() // args[1].numel())
            return self._filled(torch.empty(count, dtype=args[0].dtype, device=CPU), None)
        indices: list[torch.Tensor | None] = []
        for index in args[1]:
            is_mask = any(index is mask for mask in shaping)
            indices += index.nonzero(as_tuple=True) if is_mask else [index]
        self._args = (args[0], indices)
        return NotImplemented

    def _for_each_place(self, count: int) -> Any:
        names = [argument.name for argument in self._op._schema.arguments]

        def part(name: str, value: Any, at: int) -> Any:
            is_list = type(value) in (list, tuple) or name == "scalars"
            return value[at : at + 1] if is_list and len(value) == count else value

        results = []
        for at in range(count):
            args = tuple(part(*named, at) for named in zip(names, self._args, strict=False))
            kwargs = {name: part(name, value, at) for name, value in self._kwargs.items()}
            one = Evaluation(self._op, self._effects, args, kwargs, self._compute, self._limit)
            results.append(one.run())
            self.large_bytes_computed += one.large_bytes_computed
            self.has_filled |= one.has_filled
            self.made_up = made_up.strongest((self.made_up, one.made_up))
        if isinstance(results[0], tuple):
            return tuple([t for one in lists for t in one] for lists in zip(*results, strict=True))
        return None if results[0] is None else [tensor for one in results for tensor in one]

    def _computed(self) -> Any:
        if self._unreal:
            with_gaps = (tensor for _, tensor in self._written if not tensor.is_contiguous())
            for tensor in (*self._read, *with_gaps):
                if (region := self._unreal.get(identity(tensor))) is not None:
                    region.materialise(tensor.dtype)
        result, why = self._compute(self._op, self._args, self._kwargs)
        why = made_up.strongest((why, self.made_up))
        if self._limit > values.large_bytes:
            written = {*(tensor for _, tensor in self._written), *tensors_in(result)}
            sizes = (t.nbytes for t in written if has_memory(t) and t.is_floating_point())
            self.large_bytes_computed = sum(size for size in sizes if size >= values.large_bytes)
        if why is None and not self._unreal:
            return result
        if self._effects.name.startswith("scatter") and self._follows_routing():
            why = ROUTED
        for whole in (*(tensor for _, tensor in self._written), *tensors_in(result)):
            for tensor in () if whole.is_nested else parts_of_sparse(whole):
                if why == SKIPPED and tensor.is_floating_point() and tensor.itemsize > 1:
                    tensor.nan_to_num_(values.STAND_IN, math.inf, -math.inf)
                values.note_written(tensor, why)
        return result

    def _follows_routing(self) -> bool:
        """Gates are scattered among zeros, and then tell by themselves which expert was chosen."""
        base, index = (self._unreal.get(identity(self._args[at])) for at in (0, 2))
        return (
            index is not None and index.made_up == ROUTED and not (base and is_unreal(base.made_up))
        )

    def _skipped(self, found: shapes.Shapes | None) -> Any:
        operands = shapes.operands_of(self._args, self._kwargs)
        outcome = None
        is_dense = all(tensor.layout is torch.strided for tensor in operands)
        if uniform.rule_of(self._op) is Rule.ELEMENTWISE and is_dense:
            outcome = uniform.on_one_element(self._op, self._args, self._kwargs, self._value)
        if not all(map(self._is_uniform, self._sources())):
            self.made_up = SKIPPED

        result, targets = None, {identity(tensor): (mode, tensor) for mode, tensor in self._written}
        if found is not None:
            for meta, tensor in zip(found.operands, operands, strict=True):
                if meta.shape != tensor.shape:
                    tensor.resize_(meta.shape)
            result = shapes.result_with(found, operands, self._allocate)
        results = list(tensors_in(result))
        known: dict[int, Scalar | None] = {}
        for tensor in results:
            targets.setdefault(identity(tensor), ("w", tensor))
        if outcome is not None:
            known.update(
                zip(map(identity, operands + results), outcome[0] + outcome[1], strict=True)
            )
        elif uniform.rule_of(self._op) not in (None, Rule.ELEMENTWISE):
            for key, (_, tensor) in targets.items():
                known[key] = uniform.common_value(
                    self._op, self._args, self._kwargs, self._value, tensor
                )
        for key, (mode, tensor) in targets.items():
            if mode == "u" and known.get(key) is None and not self._is_large(tensor):
                made_up.mark([values.of(tensor)], SKIPPED)  # such as running statistics
            else:
                self._filled(tensor, known.get(key))
        self.made_up = self.made_up or (None if known else SKIPPED)
        is_new = len(self._fills) == len(results) and not self._written and not self._shaping
        if found is not None and is_new:
            self.skipped = Skipped(found.result, self._fills)
        return result

    def _allocate(self, meta: torch.Tensor) -> torch.Tensor:
        pinned = bool(self._kwargs.get("pin_memory")) or self._effects.name == "_pin_memory"
        return torch.empty_strided(
            meta.shape, meta.stride(), dtype=meta.dtype, device=CPU, pin_memory=pinned
        )

    def _filled(self, tensor: torch.Tensor, value: Scalar | None) -> torch.Tensor:
        why = SKIPPED if value is None else self.made_up
        # A sum of stand-ins grows with the tensor, and what is computed from it would overflow.
        adds_floats = uniform.rule_of(self._op) is Rule.ADDING and tensor.is_floating_point()
        if value is None or (is_unreal(why) and adds_floats and value != 0):
            value = values.stand_in(tensor.dtype)
        value = uniform.finite(value, tensor.dtype) if is_unreal(why) else value
        values.fill(tensor, value, why)
        self.has_filled = True
        self._fills.append((Fill(value, tensor.dtype), why))
        return tensor
