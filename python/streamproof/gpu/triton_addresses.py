"""The bytes that a Triton kernel touches in the interpreter."""

from collections import defaultdict
from typing import Any

import numpy as np

from streamproof import values
from streamproof.gpu.memory import Block, Use


class OutsideError(Exception):
    """A kernel touches memory in which none of its arguments lies."""


def _runs_of(addresses: Any, size: int) -> list[tuple[int, tuple[int, ...]]]:
    """The first byte and the runs of each part of the elements at these sorted addresses."""
    breaks = np.flatnonzero(np.diff(addresses) > size)
    starts = addresses[np.append(0, breaks + 1)]
    lengths = addresses[np.append(breaks, -1)] + size - starts
    steps = np.diff(starts)
    if len(steps) and (steps == steps[0]).all() and (lengths == lengths[0]).all():
        return [(int(starts[0]), (int(lengths[0]), len(starts), int(steps[0])))]
    return [(int(start), (int(length),)) for start, length in zip(starts, lengths, strict=True)]


def _is_within(use: Use, addresses: Any, size: int) -> Any:
    offsets = addresses - use.address
    for at in reversed(range(1, len(use.runs), 2)):
        count, step = use.runs[at : at + 2]
        offsets = offsets - np.clip(offsets // step, 0, count - 1) * step
    return (offsets >= 0) & (offsets + size <= use.runs[0])


def _stretched(use: Use, first: int, end: int) -> Use:
    first, end = min(first, use.range[0]), max(end, use.range[1])
    return use._replace(address=first, runs=(end - first,))


class Touched:
    def __init__(self, blocks: list[Block]) -> None:
        self._blocks = blocks
        self._elements: defaultdict[tuple[Block, str, int], list[Any]] = defaultdict(list)

    def add(self, mode: str, addresses: Any, size: int) -> bool:
        """Whether the access is to be carried out."""
        if addresses.size == 0:
            return True
        first, end = int(addresses.min()), int(addresses.max()) + size
        block = next((b for b in self._blocks if b.address <= first < b.address + b.size), None)
        if block is None or end > block.address + block.size:
            raise OutsideError
        self._elements[block, mode, size].append(addresses.astype(np.int64))
        return self._carries_out(Use(mode, block, first, (end - first,)))

    def uses(self) -> list[Use]:
        return [
            Use(mode, block, start, runs)
            for (block, mode, size), parts in self._elements.items()
            for start, runs in _runs_of(np.sort(np.concatenate(parts)), size)
        ]

    def overruns(self, tensors: list[Use]) -> list[Use]:
        """From a tensor to the farthest byte beyond it, since other programs touch the rest."""
        found = []
        for (block, mode, size), parts in self._elements.items():
            addresses = np.concatenate(parts)
            own = [use for use in tensors if use.block is block and use.mode in (mode, "u")]
            for use in own:
                addresses = addresses[~_is_within(use, addresses, size)]
            if addresses.size:
                first, end = int(addresses.min()), int(addresses.max()) + size
                seen = Use(mode, block, first, (end - first,))
                before = [use for use in own if use.address <= first]
                start = max(before, key=lambda use: use.address) if before else (own or [seen])[0]
                found.append(_stretched(start, first, end)._replace(mode=mode))
        return found

    def _carries_out(self, _use: Use) -> bool:
        return True


class Traced(Touched):
    """For a run that only finds addresses. It stores nothing, and loads only what steers it."""

    def __init__(self, blocks: list[Block], steering: list[Block], has_values: bool) -> None:
        super().__init__(blocks)
        self._steering = steering
        self._has_values = has_values
        self._loaded: dict[Block, Use] = {}
        self._stored: dict[Block, Use] = {}
        self._has_guessed = False

    @property
    def has_loaded(self) -> bool:
        return bool(self._loaded)

    @property
    def is_exact(self) -> bool:
        """Whether all that steered it was real, and it has stored over none of that."""
        pairs = ((use, self._stored.get(block)) for block, use in self._loaded.items())
        return not self._has_guessed and not any(
            other and use.range[0] < other.range[1] and other.range[0] < use.range[1]
            for use, other in pairs
        )

    def _carries_out(self, use: Use) -> bool:
        if use.block not in self._steering:
            return False
        for mode, spans in (("w", self._loaded), ("r", self._stored)):
            if use.mode != mode:
                spans[use.block] = _stretched(spans.get(use.block, use), *use.range[:2])
        if use.mode != "r":
            return False
        region = use.values
        if not self._has_values or (region.spans and use.runs[0] >= values.large_bytes):
            self._has_guessed = True
            return False
        self._has_guessed |= region.made_up is not None
        region.materialise(None)
        return True
