"""Works out on the CPU what a CUDA kernel would give."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch._ops import OpOverload

from streamproof import values
from streamproof.dispatch import Arguments, Options, named_arguments
from streamproof.effects import Effects
from streamproof.gpu import routing
from streamproof.gpu.cuda_only import FORMULAS
from streamproof.gpu.shapes import operands_of, result_with, shapes_of
from streamproof.gpu.skipping import Evaluation, Skipped
from streamproof.sites import Stack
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
    effects: Effects
    args: list[Any]
    kwargs: Options
    generator: torch.Generator | None = None
    seed: int | None = None
    stack: Stack | None = None  # of a call that may choose among made-up scores
    skipped: Skipped | None = None
    told_host: str | None = None  # why the value or the shape that it gives the host is made up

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
        """What it writes has been given its fills, or marked as made up, when it returns."""
        evaluation = Evaluation(
            self.op, self.effects, tuple(self.args), self.kwargs, self._compute, values.large_bytes
        )
        result = evaluation.run()
        self.skipped, self.told_host = evaluation.skipped, evaluation.told_host()
        if evaluation.was_routed and self.stack is not None:
            routing.note_rule(self.stack, self.effects.name)
        return result

    def shapes(self) -> tuple[Any] | None:
        return _Arithmetic(self.op, tuple(self.args), self.kwargs).shapes()

    def _compute(self, op: OpOverload, args: Arguments, kwargs: Options) -> tuple[Any, str | None]:
        arithmetic = _Arithmetic(op, args, kwargs)
        if self.seed is None:
            return arithmetic.evaluate()
        with _seeded(self.seed):
            return arithmetic.evaluate()


@dataclass(slots=True)
class _Arithmetic:
    op: OpOverload
    args: Arguments
    kwargs: Options

    def shapes(self) -> tuple[Any] | None:
        """Its result with no values, unless the shapes depend on them or an `out=` is resized."""
        found = shapes_of(self.op, self.args, self.kwargs)
        if isinstance(found, Exception):
            return None
        operands = operands_of(self.args, self.kwargs)
        if any(meta.shape != own.shape for meta, own in zip(found.operands, operands, strict=True)):
            return None
        return (result_with(found, operands, lambda meta: meta),)

    def evaluate(self) -> tuple[Any, str | None]:
        formula = FORMULAS.get(self.op._schema.name)
        if formula is not None:
            return formula(self._zeros, **named_arguments(self.op, self.args, self.kwargs)), None
        try:
            return self.op(*self.args, **self.kwargs), None
        except RuntimeError as error:
            if not _lacks_kernel(error) or self.shapes() is None:
                raise
        for attempt in (self._in_single_precision, self._decomposed):
            with contextlib.suppress(RuntimeError, KeyError):
                return attempt(), None
        return self._zeros(), f"{self.op._schema.name} cannot run on a CPU"

    def _zeros(self) -> Any:
        shapes = self.shapes()
        if shapes is None:
            raise RuntimeError(f"{self.op.name()} cannot be recorded with these arguments")
        return map_tensors(_zeros_like, shapes[0])

    def _into_zeros(self, results: Any) -> Any:
        """With the dtypes and strides that CUDA gives."""
        result = self._zeros()
        for target, value in zip(tensors_in(result), tensors_in(results), strict=False):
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
