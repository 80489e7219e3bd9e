"""Knows a skipped call again, as in each layer of a model, so that it needs no CPU tensors."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload

from streamproof.dispatch import Arguments, Options
from streamproof.effects import Effects
from streamproof.gpu.memory import Memory, Use
from streamproof.gpu.shapes import signature
from streamproof.gpu.skipping import Skipped
from streamproof.patches import identity
from streamproof.tasks import Tasks

_MOST_KNOWN = 1 << 12


class Call(NamedTuple):
    key: Hashable  # all that its outcome depends on, if it is skipped
    uses: list[Use]


def _is_plain(tensor: Any) -> bool:
    """Indices decide what is touched, and the value of a single element is read."""
    return bool(
        tensor.is_cuda
        and tensor.layout is torch.strided
        and (tensor.is_floating_point() or tensor.dtype is torch.bool)
        and tensor.numel() > 1
    )


class Repeats:
    def __init__(self, memory: Memory, tasks: Tasks) -> None:
        self._memory = memory
        self._tasks = tasks
        self._known: dict[Hashable, Skipped] = {}

    def describe(
        self, op: OpOverload, effects: Effects, args: Arguments, kwargs: Options
    ) -> Call | None:
        """None unless it only reads plain tensors, whose values have arrived."""
        if effects.is_random or effects.takes_indices:
            return None
        uses = []
        for mode, tensor in effects.tensors(args, kwargs):
            use = self._memory.use(mode, tensor) if mode == "r" and _is_plain(tensor) else None
            if use is None:
                return None
            uses.append((use, tensor.dtype))
        if not uses or (self._tasks and not self._tasks.settle([use.range for use, _ in uses])):
            return None
        regions = [(use.values, dtype) for use, dtype in uses]
        held = [(r.uniform_value(dtype), r.made_up, bool(r.spans)) for r, dtype in regions]
        key = (identity(op), *kwargs, signature((*args, *kwargs.values()), True), *held)
        return Call(key, [use for use, _ in uses])

    def outcome(self, call: Call) -> Skipped | None:
        return self._known.get(call.key)

    def remember(self, call: Call, outcome: Skipped) -> None:
        if len(self._known) >= _MOST_KNOWN:
            self._known.clear()
        self._known[call.key] = outcome
