"""What an operator does to its arguments: its schema, with the cases where that misleads."""

import enum
import functools
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch._C import DispatchKey
from torch._ops import OpOverload

from streamproof.dispatch import Arguments, Options
from streamproof.tensors import tensors_in


class Kind(enum.Enum):
    KERNEL = enum.auto()
    VIEW = enum.auto()  # touches no memory
    COPY = enum.auto()  # may cross between the host and the device
    COMPOSITE = enum.auto()  # arrives whole in inference mode, and may or may not copy
    CUSTOM = enum.auto()  # the operators that it calls say more than its schema
    COLLECTIVE = enum.auto()


@dataclass(frozen=True)
class Operand:
    position: int
    name: str
    mode: str  # r, w, u, or empty where only the shape is used


@dataclass(frozen=True)
class Effects:
    name: str
    kind: Kind
    operands: tuple[Operand, ...]
    fills_results: bool
    returns_value: bool  # the host needs the result, or its size, and so waits for it
    takes_indices: bool  # which may be host tensors
    is_random: bool

    def tensors(self, args: Arguments, kwargs: Options) -> Iterator[tuple[str, torch.Tensor]]:
        """Each tensor of a call, after the mode of its operand."""
        for operand in self.operands:
            at = operand.position
            for tensor in tensors_in(args[at] if at < len(args) else kwargs.get(operand.name)):
                yield operand.mode, tensor

    def blocks_host(self, args: Arguments, kwargs: Options) -> bool:
        """Whether a GPU has to tell the host a value, or the size of the result."""
        if self.takes_indices:
            masks = [t for t in tensors_in(args[1]) if t.dtype is torch.bool and t.is_cuda]
            fills = len(args) > 2 and args[2].numel() == 1 and args[2].is_cpu  # as `masked_fill_`
            return bool(masks) and not fills
        if not self.returns_value:
            return False
        read = [tensor for mode, tensor in self.tensors(args, kwargs) if mode == "r"]
        return kwargs.get("output_size") is None and any(tensor.numel() for tensor in read)


_METADATA = frozenset(
    "_unsafe_view _reshape_alias is_pinned is_same_size is_set_to record_stream lift_fresh "
    "_has_same_storage_numel sym_size sym_stride sym_numel sym_storage_offset unsafe_split "
    "unsafe_split_with_sizes _indices _values _nnz sparse_dim dense_dim _dimI _dimV is_coalesced "
    "_sparse_compressed_tensor_unsafe _coalesced_ "
    "_sparse_coo_tensor_with_dims_and_tensors _sparse_coo_tensor_with_dims".split()
)
_UNFILLED = frozenset(
    "empty empty_like empty_strided empty_permuted new_empty new_empty_strided "
    "_efficientzerotensor".split()
)
_OVERWRITES = frozenset(
    "copy_ fill_ zero_ normal_ uniform_ random_ bernoulli_ exponential_ _foreach_copy_ "
    "_foreach_zero_".split()
)
_INDEXING = frozenset("index index_put index_put_ _index_put_impl_ _unsafe_index".split())
_UPDATES_STATISTICS = frozenset(
    "native_batch_norm cudnn_batch_norm batch_norm_update_stats batch_norm_gather_stats "
    "batch_norm_gather_stats_with_counts".split()
)
_FUSED_OPTIMIZERS = frozenset("_fused_adam_ _fused_adamw_ _fused_sgd_ _fused_adagrad_".split())
_COLLECTIVES = frozenset({"c10d", "_c10d_functional", "_dtensor"})


def _kind(op: OpOverload, name: str) -> Kind:
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
    if op.namespace in ("prim", "profiler") or name in _METADATA:
        return Kind.VIEW
    if op.namespace in _COLLECTIVES:
        return Kind.COLLECTIVE
    has_both = has_kernel(DispatchKey.CUDA) and has_kernel(DispatchKey.CompositeExplicitAutograd)
    if op.namespace == "fsdp" and has_both:  # PyTorch's own, with a CUDA kernel in C++
        return Kind.KERNEL
    if op.namespace not in ("aten", "prims"):
        return Kind.CUSTOM
    if name in ("copy_", "_to_copy"):
        return Kind.COPY
    if has_kernel(DispatchKey.CompositeImplicitAutograd) and not has_kernel(DispatchKey.CPU):
        return Kind.COMPOSITE
    if name.startswith("resize_"):
        return Kind.KERNEL
    if op.is_view or torch.Tag.inplace_view in op.tags or name == "set_":
        return Kind.VIEW
    return Kind.KERNEL


def _mode(name: str, position: int, argument: torch._C.Argument) -> str:
    if name.startswith("resize_"):
        return ""
    if argument.alias_info is not None and argument.alias_info.is_write:
        whole = argument.is_out and name != "_amp_foreach_non_finite_check_and_unscale"
        return "w" if whole or name in _OVERWRITES else "u"
    if position == 0 and (name.endswith("_like") or name.startswith("new_")):
        return ""
    return "r"


@functools.cache
def effects_of(op: OpOverload, *corrections: tuple[str, str]) -> Effects:
    """Each correction gives an operand's name and its true mode."""
    name = op._schema.name.partition("::")[2]
    modes = dict(corrections)
    operands = tuple(
        Operand(at, argument.name, modes.get(argument.name, _mode(name, at, argument)))
        for at, argument in enumerate(op._schema.arguments)
        if "Tensor" in str(argument.type)
    )
    tags = set(op.tags)
    return Effects(
        name="item" if name == "_local_scalar_dense" else name,
        kind=_kind(op, name),
        operands=operands,
        fills_results=name not in _UNFILLED,
        returns_value=name == "_linalg_check_errors"
        or bool(tags & {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}),
        takes_indices=name in _INDEXING,
        is_random=torch.Tag.nondeterministic_seeded in tags,
    )


def effects_of_call(op: OpOverload, args: Arguments, kwargs: Options) -> Effects:
    effects = effects_of(op)
    if effects.name in _UPDATES_STATISTICS and (not effects.name.endswith("norm") or args[5]):
        return effects_of(op, ("running_mean", "u"), ("running_var", "u"))
    if effects.name in _FUSED_OPTIMIZERS and kwargs.get("grad_scale") is None:
        return effects_of(op, ("grads", "r"))  # it writes them only to unscale them
    return effects
