"""Launches of Triton kernels, Inductor's and the script's own: what each touches and computes."""

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from streamproof import made_up, values
from streamproof.dispatch import unrecorded
from streamproof.gpu.interpreter import TooLongError, interpret
from streamproof.gpu.memory import Memory, Use
from streamproof.gpu.streams import Streams
from streamproof.gpu.triton_addresses import OutsideError, Touched, Traced
from streamproof.gpu.triton_source import Modes, Source, read_source
from streamproof.recording import Recording
from streamproof.tasks import Task

_MOST_TRACED = 256  # programs that are run only for their addresses
_WHOLE = "counts as touching the whole of each tensor that it loads or stores"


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
    modes: Modes | None = None  # if they are known
    is_generated: bool = False  # by Inductor, so it keeps within its tensors

    @property
    def pointers(self) -> dict[str, _Pointer]:
        return {k: v for k, v in self.arguments.items() if isinstance(v, _Pointer) and v.use}


def _example(value: object) -> object:
    if isinstance(value, _Pointer):
        return torch.empty(2, dtype=value.view.dtype, device="cpu")
    return value


def _layout(value: object) -> object:
    return (value.dtype, value.use and value.use.runs) if isinstance(value, _Pointer) else value


class TritonKernels:
    def __init__(self, recording: Recording, streams: Streams, memory: Memory) -> None:
        self._recording = recording
        self._timeline = recording.timeline
        self._tasks = recording.tasks
        self._streams = streams
        self._memory = memory
        self._sources: dict[tuple[Any, str], Source | None] = {}
        self._within: set[tuple[Any, str]] = set()  # launches that had no overrun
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

    def _source(self, launch: Launch) -> Source | None:
        constants = {each.name for each in launch.kernel.params if each.is_constexpr}
        # Triton compiles an integer that is 1 as a constant.
        shape = [
            v if k in constants else v.dtype if isinstance(v, _Pointer) else (type(v), v == 1)
            for k, v in launch.arguments.items()
        ]
        key = (launch.kernel.fn, repr(shape))
        if key not in self._sources:
            examples = {name: _example(value) for name, value in launch.arguments.items()}
            self._sources[key] = read_source(launch.kernel, examples)
        return self._sources[key]

    def _known_modes(self, launch: Launch) -> Modes | None:
        if launch.modes is not None:
            return launch.modes
        source = self._source(launch)
        return None if source is None else source.modes

    def _whole(self, launch: Launch) -> list[Use]:
        """Each tensor that it may touch, from end to end."""
        modes = dict.fromkeys(launch.pointers, "u") if launch.modes is None else launch.modes
        pointers = launch.pointers.items()
        return [p.use._replace(mode=modes[name]) for name, p in pointers if p.use and name in modes]

    def _run(self, launch: Launch, stream: int) -> None:
        pointers = launch.pointers.values()
        is_small = not any(values.is_large(pointer.view) for pointer in pointers)
        is_small &= (launch.kernel.fn, *launch.grid) not in self._too_long
        with unrecorded():
            ranges = [use.range for use in self._whole(launch)]
            has_values = (is_small or not launch.is_generated) and self._tasks.settle(ranges)
            is_computed = is_small and has_values
            uses = self._compute(launch) if is_computed else None
            if uses is None:
                uses = self._estimate(launch, has_values)
        if uses:
            self._timeline.work(launch.name, stream, [use.access for use in uses])
        if not is_computed:
            finish: Callable[[], Any] = functools.partial(self._compute, launch)
            if not is_small:
                finish = functools.partial(self._make_up, launch, made_up.SKIPPED, uses)
            ranges = [use.range for use in self._whole(launch) + uses]
            self._tasks.add(Task(finish, ranges, self._timeline.end_of(stream)))

    def _estimate(self, launch: Launch, has_values: bool) -> list[Use]:
        """What a kernel touches whose results are not real."""
        launch.modes = self._known_modes(launch)
        if launch.modes is None:
            self._recording.forbid_safe(
                f"launches the Triton kernel {launch.name}, whose accesses cannot be told"
            )
            return []
        whole = self._whole(launch)
        if launch.is_generated:
            self._recording.log.caveat(f"a compiled kernel that is not run on real values {_WHOLE}")
            return whole

        key = (launch.kernel.fn, repr([launch.grid, *map(_layout, launch.arguments.values())]))
        if key not in self._within:
            traced, is_complete = self._trace(launch, has_values)
            if is_complete and traced.is_exact:
                return traced.uses()
            overruns = traced.overruns(whole)
            whole += overruns
            if not (overruns or traced.has_loaded):
                self._within.add(key)
        self._recording.log.caveat(
            f"the Triton kernel {launch.name} is not run in full on real addresses, so it "
            f"{_WHOLE}; an access beyond them is seen only in the programs that were tried"
        )
        return whole

    def _trace(self, launch: Launch, has_values: bool) -> tuple[Traced, bool]:
        """Runs it for its addresses. False if that got through only some programs."""
        source = self._source(launch)
        assert source is not None
        blocks = {name: p.use.block for name, p in launch.pointers.items() if p.use}
        steering = [block for name, block in blocks.items() if name in source.steering]
        traced = Traced(list(blocks.values()), steering, has_values)

        def run(only: Sequence[int] | None) -> bool:
            try:
                interpret(launch.kernel, launch.arguments, launch.grid, traced.add, only)
            except Exception as error:  # the kernel is the script's, and the interpreter has gaps
                self._note_failure(launch, error, traced.is_exact)
                return False
            return True

        is_short = math.prod(launch.grid) <= _MOST_TRACED
        if is_short and (launch.kernel.fn, *launch.grid) not in self._too_long and run(None):
            return traced, True
        for corner in itertools.product(*({0, size - 1} if size else () for size in launch.grid)):
            run(corner)
        return traced, False

    def _note_failure(self, launch: Launch, error: Exception, is_real: bool) -> None:
        if isinstance(error, TooLongError):
            self._too_long.add((launch.kernel.fn, *launch.grid))
        if isinstance(error, OutsideError) and is_real:
            self._recording.forbid_safe(
                f"launches the Triton kernel {launch.name}, which goes beyond its tensors"
            )

    def _compute(self, launch: Launch) -> list[Use] | None:
        """What it has touched, unless it failed or made-up values may have steered it."""
        pointers = launch.pointers.values()
        for pointer in pointers:
            values.materialise(pointer.view)
        touched = Touched([pointer.use.block for pointer in pointers if pointer.use])
        reasons = made_up.reason_in(use.values for use in self._whole(launch) if use.mode != "w")
        try:
            interpret(launch.kernel, launch.arguments, launch.grid, touched.add)
        except Exception as error:  # the kernel is the script's, and the interpreter has gaps
            self._note_failure(launch, error, reasons is None)
            if isinstance(error, TooLongError):
                reasons = made_up.SKIPPED
            self._make_up(launch, reasons or f"{launch.name} cannot run in Triton's interpreter")
            return None
        uses = touched.uses()
        why = made_up.reason_in(use.values for use in uses if use.mode != "w")
        for use in uses:
            if use.mode != "r":
                use.values.made_up = why
        return None if why else uses

    def _make_up(self, launch: Launch, why: str, uses: Sequence[Use] = ()) -> None:
        launch.modes = self._known_modes(launch)
        made_up.mark((use.values for use in uses if use.mode != "r"), why)
        for name, pointer in launch.pointers.items():
            mode = "u" if launch.modes is None else launch.modes.get(name, "r")
            if mode == "w":
                values.fill(pointer.view, values.stand_in(pointer.view.dtype), why)
            elif mode == "u":
                made_up.mark([values.of(pointer.view)], why)
