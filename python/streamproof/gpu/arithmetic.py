"""Works out on the CPU what a CUDA kernel would give."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch._ops import OpOverload

from streamproof.dispatch import Options, named_arguments
from streamproof.gpu.cuda_only import FORMULAS
from streamproof.tensors import CPU, map_tensors, tensors_in


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The CPU's generator stands in for the GPU's, and is left as it was."""
    state = torch.default_generator.get_state()
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        torch.default_generator.set_state(state)


def _lacks_kernel(error: RuntimeError) -> bool:
    text = str(error)
    return isinstance(error, NotImplementedError) or any(
        words in text for words in ("not implemented", "CPU", "Unsupported dtype", "MKL")
    )


def _zeros_like(shape: torch.Tensor) -> torch.Tensor:
    if not shape.is_meta:
        return shape
    return torch.zeros_like(shape, device=CPU)


@dataclass(slots=True)
class Computation:
    op: OpOverload
    args: list[Any]
    kwargs: Options
    generator: torch.Generator | None = None
    seed: int | None = None
    made_up: str | None = None  # why its result is

    def take_generator(self, generator: torch.Generator) -> None:
        for at, value in enumerate(self.args):
            if isinstance(value, torch.Generator):
                generator, self.args[at] = value, None
        generator = self.kwargs.get("generator") or generator
        if "generator" in self.kwargs:
            self.kwargs["generator"] = None
        self.generator = generator

    def seeded(self) -> "Computation":
        """With the next seed of its generator, as for each replay of a graph."""
        if self.generator is None:
            return self
        offset = self.generator.get_offset()
        self.generator.set_offset(offset + 4)
        return replace(self, seed=hash((self.generator.initial_seed(), offset)) % (1 << 63))

    def run(self) -> Any:
        if self.seed is None:
            return self._evaluate()
        with _seeded(self.seed):
            return self._evaluate()

    def shapes(self) -> tuple[Any] | None:
        """Its result with no values, unless the shapes depend on them or an `out=` is resized."""
        given: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

        def to_meta(tensor: torch.Tensor) -> torch.Tensor:
            meta = torch.empty_strided(
                tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta"
            )
            given[id(meta)] = (meta, tensor)
            return meta

        try:
            args, kwargs = map_tensors(to_meta, (self.args, self.kwargs))
            if "device" in kwargs:
                kwargs["device"] = torch.device("meta")
            result = self.op(*args, **kwargs)
        except (RuntimeError, AssertionError):
            return None
        if any(meta.shape != tensor.shape for meta, tensor in given.values()):
            return None
        return (map_tensors(lambda meta: given.get(id(meta), (None, meta))[1], result),)

    def _evaluate(self) -> Any:
        formula = FORMULAS.get(self.op._schema.name)
        if formula is not None:
            return formula(self._zeros, **named_arguments(self.op, tuple(self.args), self.kwargs))
        try:
            return self.op(*self.args, **self.kwargs)
        except RuntimeError as error:
            if not _lacks_kernel(error) or self.shapes() is None:
                raise
        for attempt in (self._in_single_precision, self._decomposed):
            with contextlib.suppress(RuntimeError, KeyError):
                return attempt()
        self.made_up = f"{self.op._schema.name} cannot run on a CPU"
        return self._zeros()

    def _zeros(self) -> Any:
        shapes = self.shapes()
        if shapes is None:
            raise RuntimeError(f"{self.op.name()} cannot be recorded with these arguments")
        return map_tensors(_zeros_like, shapes[0])

    def _into_zeros(self, values: Any) -> Any:
        """With the dtypes and strides that CUDA gives."""
        result = self._zeros()
        for target, value in zip(tensors_in(result), tensors_in(values), strict=False):
            target.copy_(value)
        return result

    def _in_single_precision(self) -> Any:
        def widen(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor

        if self.op._schema.is_mutable and not self.op._schema.returns:
            raise RuntimeError("its writes would be lost")
        args, kwargs = map_tensors(widen, (self.args, self.kwargs))
        return self._into_zeros(self.op(*args, **kwargs))

    def _decomposed(self) -> Any:
        from torch._decomp import decomposition_table

        return decomposition_table[self.op](*self.args, **self.kwargs)
