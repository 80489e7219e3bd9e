"""Choices among scores that were made up, as when a router picks the experts of each token."""

import functools

import torch
from torch._ops import OpOverload

from streamproof import current, made_up, values
from streamproof.dispatch import Options
from streamproof.sites import Stack
from streamproof.tensors import CPU

_CHOOSING = frozenset(
    "aten::topk aten::sort aten::argmax aten::argmin aten::multinomial aten::max aten::min".split()
)


@functools.cache
def chooses(op: OpOverload) -> bool:
    """Its first argument holds scores, and its last result says which of them it took."""
    name = op._schema.name
    return name in _CHOOSING and (
        name not in ("aten::max", "aten::min") or "dim" in op._overloadname
    )


def note_rule(stack: Stack, operator: str) -> None:
    current.session().log.caveat(
        f"{stack.place} chooses among made-up scores with `{operator}`, and the choices are dealt "
        "out in turn: in expert routing each expert gets an equal share of the tokens, and no "
        "other routing is recorded"
    )


def deal(arguments: Options, indices: torch.Tensor) -> None:
    """Row i takes the k entries from i * k on, and in a sort starts at the entry i."""
    scores, dim = arguments["self"], arguments.get("dim", -1)
    if scores.dim() == 0 or indices.numel() == 0:
        return
    if values.is_large(indices):
        values.fill(indices, 0, made_up.SKIPPED)
        return
    entries = scores.numel() if dim is None else scores.shape[dim]
    rows = scores.numel() // entries
    each = indices.numel() // rows
    first = torch.arange(rows, device=CPU).unsqueeze(1) * (each % entries or 1)
    by_row = indices.movedim(dim, -1) if each > 1 else indices
    values.materialise(indices)
    by_row.copy_(((first + torch.arange(each, device=CPU)) % entries).view(by_row.shape))
    values.note_written(indices, made_up.ROUTED)
