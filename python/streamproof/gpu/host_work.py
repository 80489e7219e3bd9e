"""The host's own work: on memory that a copy or Gloo may have, and on tensors that are large."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
from torch._ops import OpOverload

from streamproof import values
from streamproof.dispatch import Arguments, Options, unrecorded
from streamproof.effects import Effects
from streamproof.gpu import routing
from streamproof.gpu.copies import kind_at
from streamproof.gpu.guards import Guards
from streamproof.gpu.memory import Memory
from streamproof.gpu.skipping import Evaluation
from streamproof.hosts import TURN
from streamproof.native import MemoryKind
from streamproof.patches import AnyFunction
from streamproof.recording import Recording
from streamproof.tensors import has_memory, tensors_in
from streamproof.timeline import HOST

Result = TypeVar("Result")


def _compute(op: OpOverload, args: Arguments, kwargs: Options) -> tuple[Any, None]:
    return op(*args, **kwargs), None


class HostWork:
    def __init__(self, recording: Recording, memory: Memory, guards: Guards) -> None:
        self._recording = recording
        self._memory = memory
        self._guards = guards
        self._allowance = values.HOST_ALLOWANCE

    def install(self) -> None:
        for name in ("numpy", "__dlpack__"):
            self._recording.patches.wrap(torch.Tensor, name, self._share)
        self._recording.patches.wrap(torch.Tensor, "tolist", self._to_list)

    def run_operator(
        self,
        op: OpOverload,
        effects: Effects,
        args: Arguments,
        kwargs: Options,
        operands: list[tuple[str, torch.Tensor]],
    ) -> Any:
        device = kwargs.get("device")
        if (device is not None and device.type != "cpu") or any(
            not tensor.is_cpu or tensor.is_mkldnn for _, tensor in operands
        ):
            return self.run(effects.name, operands, lambda: op(*args, **kwargs))
        return self.run(effects.name, operands, lambda: self._evaluate(op, effects, args, kwargs))

    def _evaluate(self, op: OpOverload, effects: Effects, args: Arguments, kwargs: Options) -> Any:
        is_allowed = self._allowance > 0 or torch.utils.data.get_worker_info() is not None
        is_weight = any(t.requires_grad for _, t in effects.tensors(args, kwargs))
        limit = values.limit_for(torch.int64 if is_allowed and not is_weight else torch.float32)
        evaluation = Evaluation(op, effects, args, kwargs, _compute, limit)
        result = evaluation.run()
        self._allowance -= evaluation.large_bytes_computed
        if evaluation.has_filled:  # C++ reads small tensors past the mode, as pickling does
            written = (t for mode, t in effects.tensors(args, kwargs) if mode in ("w", "u"))
            for tensor in filter(has_memory, (*written, *tensors_in(result))):
                if values.size_of(tensor) < values.large_bytes:
                    values.materialise(tensor)
        if evaluation.made_up:
            self._memory.note_result_read(evaluation.told_host(), result)
            if evaluation.was_routed:
                routing.note_rule(self._recording.sites.here(), effects.name)
            for mode, tensor in effects.tensors(args, kwargs):
                if mode in ("w", "u") and has_memory(tensor):
                    self.note_if_shared(tensor)
        return result

    def note_if_shared(self, tensor: torch.Tensor) -> None:
        region = values.if_unreal(tensor)
        if region is not None and region.contents.is_shared:
            self._note_read(region.made_up, tensor.dtype, tensor.nbytes)

    def _note_read(self, why: str | None, dtype: torch.dtype, size: int) -> None:
        if why is not None:
            self._memory.note_host_read(self._recording.sites.here(), why, dtype, size)

    def _share(self, share: AnyFunction, tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        """NumPy knows no fills, and can reach all of the storage from here on."""
        shared = share(tensor, *args, **kwargs)
        with unrecorded():
            if not (tensor.is_cpu and has_memory(tensor)):
                return shared
            storage = tensor.untyped_storage()
            contents = values.contents_of(storage)
            contents.is_shared = True
            if kind_at(storage.data_ptr()) is MemoryKind.PINNED:
                with TURN:
                    self._guards.note_array()
            for span in contents.spans.copy():
                contents.put(span.begin, span.end, None, span.made_up)
                if span.fill is not None:
                    with self._guards.lifted([(span.begin, span.end, True)]):
                        values.Region(contents, span.begin, span.end).fill(span.fill, span.made_up)
            self.note_if_shared(tensor)
        return shared

    def _to_list(self, to_list: AnyFunction, tensor: torch.Tensor) -> Any:
        def read() -> Any:
            if not has_memory(tensor):
                return to_list(tensor)
            if not tensor.is_cpu:
                return self._to_list(to_list, tensor.detach().cpu())
            if (region := values.if_unreal(tensor)) is not None:
                region.materialise(tensor.dtype)
                self._note_read(region.made_up, tensor.dtype, tensor.nbytes)
            return to_list(tensor)

        return self.run("tolist", [("r", tensor)], read)

    def run(
        self, name: str, operands: Iterable[tuple[str, torch.Tensor]], work: Callable[[], Result]
    ) -> Result:
        if self._recording.timeline.hosts.has_threads:  # another may be about to copy it
            operands = list(operands)
            for mode, tensor in operands:
                if mode and has_memory(tensor) and kind_at(tensor.data_ptr()) is MemoryKind.PINNED:
                    self._memory.use_on_host(mode, tensor)
        if not self._memory.host_blocks:
            return work()
        found = (self._memory.use(mode, t) for mode, t in operands if mode and has_memory(t))
        uses = [use for use in found if use is not None and use.block.stream == HOST]
        if not uses:
            return work()
        recording, ranges = self._recording, [use.range for use in uses]
        recording.timeline.work(name, HOST, [use.access for use in uses])
        recording.tasks.finish(ranges)
        with self._guards.lifted(ranges):
            return work()

    def read(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        """Its values as they are now."""

        def take() -> torch.Tensor:
            if values.uniform_value(tensor) is None:
                values.materialise(tensor)
            return values.clone(tensor)

        return self.run(name, [("r", tensor)], take)
