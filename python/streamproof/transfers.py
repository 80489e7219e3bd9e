"""What each of PyTorch's communication operators sends and receives.

Their schemas mark no writes, and their arguments move between releases, so this goes by names.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import torch

from streamproof.dispatch import Options
from streamproof.tensors import Tensors, dtype_name, tensors_in
from streamproof.timeline import Access

# Longer names come first.
_KINDS = (
    ("reducescatter", "reduce_scatter"),
    ("allreduce", "all_reduce"),
    ("allgather", "all_gather"),
    ("alltoall", "all_to_all"),
    ("broadcast", "broadcast"),
    ("barrier", "barrier"),
    ("reduce", "reduce"),
    ("gather", "gather"),
    ("scatter", "scatter"),
    ("send", "send"),
    ("recv", "recv"),
)


@dataclass
class Transfer:
    kind: str
    inputs: Tensors = field(default_factory=list)
    outputs: Tensors = field(default_factory=list)  # in place, the same tensor as the input
    peer: int | None = None  # the root or the other end, as a global rank
    count: int | None = None  # None where ranks may differ
    reduction: str | None = None
    factor: torch.Tensor | None = None  # of a `premul_sum`
    # Of an all-to-all: the elements that are sent to each member, and those received from each.
    splits: tuple[list[int], list[int]] | None = None

    @property
    def tensors(self) -> Tensors:
        return self.inputs + self.outputs

    @property
    def dtype(self) -> str | None:
        return dtype_name(self.tensors[0].dtype) if self.tensors else None

    @property
    def point_to_point(self) -> bool:
        return self.kind in ("send", "recv")

    def describe(self, accesses: list[Access]) -> list[object]:
        """As the log has it."""
        if [access[0] for access in accesses] == ["r", "w"] and accesses[0][1:] == accesses[1][1:]:
            accesses = [("u", *accesses[0][1:])]
        uneven = self.splits if self.count is None else None
        return [self.kind, self.dtype, self.count, self.peer, accesses, self.reduction, uneven]

    def set_splits(self, sent: list[int], received: list[int]) -> None:
        self.splits = (sent, received)
        self.count = sum(sent) if len({*sent, *received}) == 1 and sent[0] > 0 else None


def kind_of(operator: str) -> str | None:
    squeezed = operator.replace("_", "")
    return next((kind for word, kind in _KINDS if word in squeezed), None)


def elements(tensors: Tensors) -> int:
    return sum(tensor.numel() for tensor in tensors)


def shares(tensors: Tensors, members: int, rows: list[int] | None = None) -> list[int]:
    """How many elements belong to each member: its own tensor, its rows, or an equal part."""
    if rows:
        return [count * math.prod(tensors[0].shape[1:]) for count in rows]
    if len(tensors) == members:
        return [tensor.numel() for tensor in tensors]
    return [elements(tensors) // members] * members


def _first(arguments: Options, *prefixes: str) -> Any:
    for name, value in arguments.items():
        if name.startswith(prefixes) and not name.endswith("sizes"):
            return value
    return None


def _reduction(operation: Any) -> str:
    if isinstance(operation, str):
        return operation
    kind = operation.op() if callable(operation.op) else operation.op
    return str(torch.distributed.ReduceOp.RedOpType(int(kind)).name).lower()


def _build(kind: str, inputs: Tensors, outputs: Tensors, peer: int | None, rank: int) -> Transfer:
    if kind == "send" or (kind, peer == rank) in (("broadcast", True), ("reduce", False)):
        outputs = []
    elif kind in ("recv", "broadcast"):
        inputs = []
    return Transfer(kind, inputs, outputs, peer)


def _measure(transfer: Transfer, arguments: Options, size: int) -> None:
    inputs, outputs = transfer.inputs, transfer.outputs
    if transfer.kind == "all_to_all":
        transfer.set_splits(
            shares(inputs, size, arguments.get("input_split_sizes")),
            shares(outputs, size, arguments.get("output_split_sizes")),
        )
    elif transfer.kind in ("gather", "scatter"):
        transfer.count = elements(inputs if transfer.kind == "gather" else outputs) * size
    else:
        transfer.count = max(elements(inputs), elements(outputs))


def parse(
    operator: str, arguments: Options, result: Any, members: list[int], rank: int
) -> list[Transfer]:
    """`result` is what a functional collective returned, and None for the others."""
    kind = kind_of(operator)
    assert kind is not None
    if kind == "barrier":
        return [Transfer(kind, count=0)]
    inputs = _first(arguments, "input", "tensor")
    outputs = result if result is not None else _first(arguments, "out", "tensor")
    index = next((arguments[n] for n in ("root_rank", "src", "dst") if n in arguments), None)
    peer = None if index is None else members[index]

    pairs = [(inputs, outputs)]
    if "coalesced" in operator and len(inputs) == len(outputs):
        pairs = list(zip(inputs, outputs, strict=True))
    transfers = [
        _build(kind, list(tensors_in(given)), list(tensors_in(taken)), peer, rank)
        for given, taken in pairs
    ]
    for transfer in transfers:
        _measure(transfer, arguments, len(members))
        if "reduce_op" in arguments:
            transfer.reduction = _reduction(arguments["reduce_op"])
    return transfers
