"""Launches of Triton kernels, Inductor's and the script's own: what each touches and computes."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from streamproof import made_up, values
from streamproof.dispatch import unrecorded
from streamproof.gpu.interpreter import TooLongError, interpret
from streamproof.gpu.memory import Block, Memory, Use
from streamproof.gpu.streams import Streams
from streamproof.recording import Recording
from streamproof.tasks import Task

# For each argument that is touched, its mode.
Modes = dict[str, str]


class _OutsideError(Exception):
    """A kernel touches memory in which none of its arguments lies."""


@dataclass(frozen=True)
class _Pointer:
    """Stands for a tensor, which a launch must not keep alive."""

    address: int
    dtype: Any
    use: Use | None
    view: torch.Tensor  # on the CPU

    def data_ptr(self) -> int:
        return self.address


@dataclass
class Launch:
    name: str
    kernel: Any
    arguments: dict[str, Any]
    grid: Sequence[int]
    modes: Modes | None = None  # if they are known without reading the kernel

    @property
    def pointers(self) -> dict[str, _Pointer]:
        return {k: v for k, v in self.arguments.items() if isinstance(v, _Pointer) and v.use}


def _modes_by_source(launch: Launch) -> Modes | None:
    """By PyTorch's analysis of the kernel's loads and stores."""
    from torch._higher_order_ops import triton_kernel_wrap as analysis

    def example(value: object) -> object:
        is_pointer = isinstance(value, _Pointer)
        return torch.empty(2, dtype=value.view.dtype, device="cpu") if is_pointer else value  # type: ignore[attr-defined]

    given = {name: example(value) for name, value in launch.arguments.items()}
    try:
        module, names = analysis.generate_ttir(launch.kernel, given, {})
        if "int_to_ptr" in str(module):
            return None
        functions = analysis.ttir_to_functions(module)
        analysis.analyze_kernel_access.reset()
        analysis.get_tma_stores.reset()
        places = frozenset(at for at, name in enumerate(names) if torch.is_tensor(given.get(name)))
        found = analysis.analyze_kernel_access(
            functions, next(iter(functions)), len(names), tuple(names), places
        ).read_writes
    except Exception:  # it refuses much, and differs from release to release
        return None
    read, written = ({each.name for each in side} for side in (found.reads, found.writes))
    return {n: "r" if n not in written else "u" if n in read else "w" for n in read | written}


def _runs_of(touched: Any) -> list[tuple[int, tuple[int, ...]]]:
    """The first byte and the runs of each part of a mask of bytes."""
    edges = np.flatnonzero(np.diff(touched, prepend=False, append=False))
    starts, lengths = edges[::2], edges[1::2] - edges[::2]
    steps = np.diff(starts)
    if len(steps) and (steps == steps[0]).all() and (lengths == lengths[0]).all():
        return [(int(starts[0]), (int(lengths[0]), len(starts), int(steps[0])))]
    return [(int(start), (int(length),)) for start, length in zip(starts, lengths, strict=True)]


class _Touched:
    """The bytes that an interpreted kernel has touched."""

    def __init__(self, blocks: list[Block]) -> None:
        self._blocks = blocks
        self._elements: defaultdict[tuple[Block, str, int], list[Any]] = defaultdict(list)

    def add(self, mode: str, addresses: Any, size: int) -> None:
        if addresses.size == 0:
            return
        first, end = int(addresses.min()), int(addresses.max()) + size
        block = next((b for b in self._blocks if b.address <= first < b.address + b.size), None)
        if block is None or end > block.address + block.size:
            raise _OutsideError
        self._elements[block, mode, size].append(addresses.astype(np.int64))

    def uses(self) -> list[Use]:
        uses = []
        for (block, mode, size), parts in self._elements.items():
            addresses = np.concatenate(parts)
            first = int(addresses.min())
            touched = np.zeros(int(addresses.max()) + size - first, bool)
            for byte in range(size):
                touched[addresses + (byte - first)] = True
            uses += [Use(mode, block, first + start, runs) for start, runs in _runs_of(touched)]
        return uses


class TritonKernels:
    def __init__(self, recording: Recording, streams: Streams, memory: Memory) -> None:
        self._recording = recording
        self._timeline = recording.timeline
        self._tasks = recording.tasks
        self._streams = streams
        self._memory = memory
        self._modes: dict[tuple[Any, str], Modes | None] = {}
        self._too_long: set[tuple[Any, ...]] = set()  # kernels, with their grids

    def run_jit(self, kernel: Any, *args: Any, grid: Any, warmup: bool, **kw: Any) -> None:
        """In place of `JITFunction.run`."""
        if warmup:
            return
        for hook in kernel.pre_run_hooks:
            hook(*args, **kw)
        own = {name: value for name, value in kw.items() if name in kernel.arg_names}
        bound = inspect.signature(kernel.fn).bind(*args, **own)
        bound.apply_defaults()
        sizes = grid(bound.arguments) if callable(grid) else grid
        launch = Launch(kernel.fn.__name__, kernel, bound.arguments, tuple(map(int, sizes)))
        self.launch(launch, self._streams.current(torch.cuda.current_device()))

    def launch(self, launch: Launch, stream: int) -> None:
        tensors = [value for value in launch.arguments.values() if torch.is_tensor(value)]
        with unrecorded():
            self._memory.catch_up(launch.name, [tensor for tensor in tensors if tensor.is_cuda])
            launch.arguments = {k: self._without_tensor(v) for k, v in launch.arguments.items()}
            if launch.modes is None and self._streams.is_capturing(stream):
                launch.modes = self._known_modes(launch)
        self._streams.issue(stream, self._whole(launch), functools.partial(self._run, launch))

    def _without_tensor(self, value: Any) -> Any:
        if torch.is_tensor(value) and value.is_cuda:
            use = self._memory.use("u", value)
            return _Pointer(value.data_ptr(), value.dtype, use, self._memory.on_cpu(value, use))
        if isinstance(value, tuple) and not any(hasattr(each, "data_ptr") for each in value):
            return value
        if isinstance(value, tuple) or hasattr(value, "data_ptr") or hasattr(value, "base"):
            kind = "a host tensor" if torch.is_tensor(value) else f"a {type(value).__name__}"
            self._recording.forbid_safe(
                f"gives a Triton kernel {kind}, whose accesses are not seen"
            )
            return None
        return value

    def _known_modes(self, launch: Launch) -> Modes | None:
        if launch.modes is not None:
            return launch.modes
        constants = {each.name for each in launch.kernel.params if each.is_constexpr}
        shape = [v if k in constants else type(v) for k, v in launch.arguments.items()]
        key = (launch.kernel.fn, repr(shape))
        if key not in self._modes:
            self._modes[key] = _modes_by_source(launch)
        return self._modes[key]

    def _whole(self, launch: Launch) -> list[Use]:
        """Each tensor that it may touch, from end to end."""
        modes = dict.fromkeys(launch.pointers, "u") if launch.modes is None else launch.modes
        pointers = launch.pointers.items()
        return [p.use._replace(mode=modes[name]) for name, p in pointers if p.use and name in modes]

    def _run(self, launch: Launch, stream: int) -> None:
        pointers = launch.pointers.values()
        is_small = not any(values.is_large(pointer.view) for pointer in pointers)
        is_small &= (launch.kernel.fn, *launch.grid) not in self._too_long
        finish: Callable[[], Any] | None = functools.partial(self._make_up, launch, made_up.SKIPPED)
        with unrecorded():
            uses = None
            if is_small and self._tasks.settle([use.range for use in self._whole(launch)]):
                uses, finish = self._compute(launch), None
            elif is_small:
                finish = functools.partial(self._compute, launch)
            if uses is None:
                uses = self._estimate(launch)
        if uses:
            self._timeline.work(launch.name, stream, [use.access for use in uses])
        if finish is not None:
            ranges = [use.range for use in self._whole(launch)]
            self._tasks.add(Task(finish, ranges, self._timeline.end_of(stream)))

    def _estimate(self, launch: Launch) -> list[Use]:
        launch.modes = self._known_modes(launch)
        if launch.modes is None:
            self._recording.forbid_safe(
                f"launches the Triton kernel {launch.name}, whose accesses cannot be told"
            )
            return []
        self._recording.log.caveat(
            "a Triton kernel that is not run on real values counts as touching the whole of each "
            "tensor that it loads or stores, and nothing else"
        )
        return self._whole(launch)

    def _compute(self, launch: Launch) -> list[Use] | None:
        """What it has touched, unless it failed or made-up values may have steered it."""
        pointers = launch.pointers.values()
        for pointer in pointers:
            values.materialise(pointer.view)
        touched = _Touched([pointer.use.block for pointer in pointers if pointer.use])
        reasons = made_up.reason_in(use.values for use in self._whole(launch) if use.mode != "w")
        try:
            interpret(launch.kernel, launch.arguments, launch.grid, touched.add)
        except Exception as error:  # the kernel is the script's, and the interpreter has gaps
            if isinstance(error, TooLongError):
                self._too_long.add((launch.kernel.fn, *launch.grid))
                reasons = made_up.SKIPPED
            if isinstance(error, _OutsideError) and reasons is None:
                self._recording.forbid_safe(
                    f"launches the Triton kernel {launch.name}, which goes beyond its tensors"
                )
            self._make_up(launch, reasons or f"{launch.name} cannot run in Triton's interpreter")
            return None
        uses = touched.uses()
        why = made_up.reason_in(use.values for use in uses if use.mode != "w")
        for use in uses:
            if use.mode != "r":
                use.values.made_up = why
        return None if why else uses

    def _make_up(self, launch: Launch, why: str) -> None:
        launch.modes = self._known_modes(launch)
        for name, pointer in launch.pointers.items():
            mode = "u" if launch.modes is None else launch.modes.get(name, "r")
            if mode == "w":
                values.fill(pointer.view, values.stand_in(pointer.view.dtype), why)
            elif mode == "u":
                made_up.mark([values.of(pointer.view)], why)
