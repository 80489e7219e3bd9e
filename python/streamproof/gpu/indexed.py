"""The parts of a tensor that an indexed operator touches, by the values of its indices."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from streamproof import values
from streamproof.dispatch import unrecorded
from streamproof.gpu.memory import Use
from streamproof.tensors import CPU, byte_runs, tensors_in

MOST_INDICES = 16_384  # each may become an access of its own

# Bytes from the tensor's first, and then the runs from there.
Part = tuple[int, tuple[int, ...]]


class _Selection(NamedTuple):
    """An index for each of some dimensions. They broadcast, and the others are taken whole."""

    tensor: torch.Tensor
    indices: dict[int, torch.Tensor]


def _advanced(tensor: torch.Tensor, indices: Sequence[Any], *_: Any) -> _Selection | None:
    chosen: list[torch.Tensor | None] = []
    for index in indices:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        if is_mask and index.dim() == 0:
            return None
        chosen += index.nonzero(as_tuple=True) if is_mask else [index]
    return _Selection(tensor, {dim: each for dim, each in enumerate(chosen) if each is not None})


def _put(tensor: torch.Tensor, indices: Any, source: torch.Tensor, *_: Any) -> _Selection | None:
    masks = [index for index in indices if index is not None and index.dtype is torch.bool]
    # With one value, a mask becomes `masked_fill_`, which stores every element.
    return None if masks and source.numel() == 1 else _advanced(tensor, indices)


def _along(tensor: torch.Tensor, dim: int, index: torch.Tensor, *_: Any) -> _Selection:
    return _Selection(tensor, {dim % tensor.dim(): index})


def _by_element(tensor: torch.Tensor, dim: int, index: torch.Tensor, *_: Any) -> _Selection:
    index = torch.atleast_1d(index)
    places = torch.meshgrid(
        *(torch.arange(size, device=CPU) for size in index.shape), indexing="ij"
    )
    return _Selection(tensor, dict(enumerate(places)) | {dim % tensor.dim(): index})


def _flat(tensor: torch.Tensor, index: torch.Tensor, *_: Any) -> _Selection:
    places = {}
    for dim in reversed(range(tensor.dim())):
        places[dim], index = index % tensor.shape[dim], index // tensor.shape[dim]
    return _Selection(tensor, places)


def _rows(tensor: torch.Tensor, index: torch.Tensor, *_: Any) -> _Selection:
    return _Selection(tensor, {0: index})


# Forms that make a new tensor like the first, such as `index_put` and `scatter`, read all of it.
_SELECTIONS: dict[str, Callable[..., _Selection | None]] = {
    name: select
    for select, names in (
        (_advanced, "index _unsafe_index"),
        (_put, "index_put_ _index_put_impl_"),
        (_along, "index_select index_copy_ index_add_ index_fill_ index_reduce_"),
        (_by_element, "gather scatter_ scatter_add_ scatter_reduce_"),
        (_flat, "take put_"),
        (_rows, "embedding embedding_renorm_ _embedding_bag _embedding_bag_forward_only"),
    )
    for name in names.split()
}


def is_indexed(name: str, args: Sequence[Any], uses: list[Use]) -> bool:
    """Whether the first of the uses is that of a tensor which the operator indexes."""
    if name not in _SELECTIONS or not uses or args[0].layout is not torch.strided:
        return False
    return bool(args[0].numel() > 0 and uses[0].address == args[0].data_ptr())


def narrow(use: Use, name: str, args: Sequence[Any]) -> list[Use]:
    """`args` are the operator's, on the CPU. An index that was made up may name any element."""
    for index in tensors_in(args[2] if isinstance(args[1], int) else args[1]):
        if values.is_large(index) or values.of(index).made_up:
            return [use]
        values.materialise(index)
    with unrecorded():
        parts = parts_of_first(name, args)
    if parts is None:
        return [use]
    return [use._replace(address=use.address + first, runs=runs) for first, runs in parts]


def parts_of_first(name: str, args: Sequence[Any]) -> list[Part] | None:
    """Of the operator's first operand, given as a CPU tensor. None stands for all of it."""
    selection = _SELECTIONS[name](*args) if args[0].dim() > 0 else None
    if selection is None or not selection.indices:
        return None
    tensor, indices = selection
    if torch.broadcast_tensors(*indices.values())[0].numel() > MOST_INDICES:
        return None
    elements = torch.zeros((), dtype=torch.int64, device=CPU)
    rest = tensor
    for dim, index in indices.items():
        elements = elements + index.long() % tensor.shape[dim] * tensor.stride(dim)
        rest = rest.narrow(dim, 0, 1)
    return _joined((elements.unique() * tensor.element_size()).tolist(), byte_runs(rest))


def _joined(starts: list[int], runs: tuple[int, ...]) -> list[Part]:
    """Starts at equal distances become one part."""
    parts: list[Part] = []
    first = 0
    while first < len(starts):
        last = min(first + 1, len(starts) - 1)
        step = starts[last] - starts[first]
        while last + 1 < len(starts) and starts[last + 1] - starts[last] == step:
            last += 1
        count = last - first + 1
        if count == 1:
            parts.append((starts[first], runs))
        elif step <= runs[0]:
            parts.append((starts[first], (runs[0] + (count - 1) * step, *runs[1:])))
        else:
            parts.append((starts[first], (*runs, count, step)))
        first = last + 1
    return parts
