"""What the recorders need to know about any tensor."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

CPU = torch.device("cpu")

Tensors = list[torch.Tensor]


def tensors_in(value: object) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def has_memory(tensor: torch.Tensor) -> bool:
    """False for meta and sparse tensors, and for wrappers such as DTensor."""
    return (
        tensor.layout is torch.strided
        and type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and not (tensor.is_meta or tensor.is_nested)
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


def parts_of_sparse(tensor: torch.Tensor) -> Tensors:
    """Its indices and then its values. Any other tensor is its own only part."""
    if tensor.is_sparse:
        return [tensor._indices(), tensor._values()]
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        return [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
    if tensor.layout in (torch.sparse_csc, torch.sparse_bsc):
        return [tensor.ccol_indices(), tensor.row_indices(), tensor.values()]
    return [tensor]


def byte_runs(tensor: torch.Tensor) -> tuple[int, ...]:
    """The length of a run, and then a count and a stride for each way in which it repeats."""
    if tensor.is_contiguous():
        return (tensor.nbytes,)
    length = size = tensor.element_size()
    repeats: list[int] = []
    for stride, count in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        step = stride * size
        if count == 1 or step == 0:
            continue
        if not repeats and step <= length:
            length += (count - 1) * step
        elif repeats and step == repeats[-2] * repeats[-1]:
            repeats[-2] *= count
        else:
            repeats += (count, step)
    return length, *repeats


def extent(runs: tuple[int, ...]) -> int:
    """From the first byte of these runs to the end of the last."""
    return runs[0] + sum((runs[at] - 1) * runs[at + 1] for at in range(1, len(runs), 2))


def at_address(address: int, count: int, dtype: torch.dtype) -> torch.Tensor:
    """A CPU tensor over this memory, which keeps no block alive."""
    storage = torch._C._construct_storage_from_data_pointer(address, CPU, count * dtype.itemsize)
    return torch.empty(0, dtype=dtype, device=CPU).set_(storage)


def map_tensors(function: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, (list, tuple)):
        items = [map_tensors(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, dict):
        return {key: map_tensors(function, item) for key, item in value.items()}
    return value
