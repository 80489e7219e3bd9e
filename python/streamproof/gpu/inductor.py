"""Lets `torch.compile` generate its code, and takes over where Triton would build and launch it."""

import functools
import importlib
import importlib.metadata
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import torch

from streamproof import compiled
from streamproof.dispatch import OperatorMode
from streamproof.gpu.memory import Memory
from streamproof.gpu.streams import Streams, resolved
from streamproof.patches import AnyFunction, returning
from streamproof.recording import Recording

if TYPE_CHECKING:
    from streamproof.gpu.triton_kernels import TritonKernels

_OLDEST_TRITON, _OLDEST_TORCH = (3, 8), "2.14"
# Nothing is timed, built or kept. The rest of the script's options stand.
_OPTIONS = {
    "compile_threads": 1,
    "fx_graph_cache": False,
    "fx_graph_remote_cache": False,
    "cpp_wrapper": False,
    "triton.multi_kernel": 0,
    **dict.fromkeys(
        "max_autotune max_autotune_gemm max_autotune_pointwise coordinate_descent_tuning "
        "shape_padding benchmark_fusion benchmark_combo_kernel autotune_local_cache".split(),
        False,
    ),
}
_MODES = {"in_out_ptr": "u", "in_ptr": "r", "out_ptr": "w"}
# The interpreter takes about as long for a program of any size.
_MOST_XBLOCK = {"POINTWISE": 4096, "REDUCTION": 128, "PERSISTENT_REDUCTION": 128}
_PROPERTIES = {"max_shared_mem": 227 << 10, "max_num_regs": 1 << 16, "multiprocessor_count": 132}


@functools.cache
def _has_triton() -> bool:
    if not all(map(importlib.util.find_spec, ("triton", "numpy"))):
        return False
    release = importlib.import_module("triton").__version__.split(".")[:2]
    return tuple(map(int, release)) >= _OLDEST_TRITON


class Inductor:
    def __init__(self, recording: Recording, streams: Streams, memory: Memory) -> None:
        self._recording = recording
        self._patches = recording.patches
        self._streams = streams
        self._memory = memory

    def install(self) -> None:
        after = self._recording.imports.after
        self._patches.wrap(torch, "compile", self._compile)
        self._patches.wrap(torch._TorchCompileInductorWrapper, "__call__", self._generate)
        self._patches.wrap(torch._C._dynamo.guards, "_empty_strided_cuda", self._allocate)
        after("torch._dynamo", self._keep_dynamo_out)
        after("torch._inductor.runtime.triton_heuristics", self._patch_inductor)
        after("triton", self._patch_triton)

    @functools.cached_property
    def _kernels(self) -> "TritonKernels":
        from streamproof.gpu.triton_kernels import TritonKernels

        return TritonKernels(self._recording, self._streams, self._memory)

    def _compile(self, compile_it: AnyFunction, *args: Any, **options: Any) -> Any:
        if torch.__version__ >= _OLDEST_TORCH and _has_triton():
            return compile_it(*args, **options)
        return compiled.compile_eagerly(compile_it, *args, **options)

    def _generate(
        self, generate: AnyFunction, backend: Any, graph: Any, *args: Any, **kw: Any
    ) -> Any:
        examples = [node.meta.get("example_value") for node in graph.graph.nodes]
        tensors = [
            each for each in torch.utils._pytree.tree_leaves(examples) if torch.is_tensor(each)
        ]
        if tensors and not any(tensor.is_cuda for tensor in tensors):
            return graph.forward  # the host's own work, which Inductor would hand to a C++ compiler
        self._recording.log.caveat(
            "torch.compile is recorded as Inductor generates it for an H100, with no autotuning"
        )
        # The user's own caches must get nothing that was made for a GPU that is not there.
        scratch = Path(os.environ["STREAMPROOF_RECORDING"], f"inductor-{os.getpid()}")
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = str(scratch)
        torch._functorch.config.enable_autograd_cache = False
        backend.config.update(_OPTIONS)
        try:
            return generate(backend, graph, *args, **kw)
        except Exception as error:
            cause = getattr(error, "inner_exception", error)
            dynamo = torch._dynamo.exc  # it restarts and breaks graphs by these
            if isinstance(
                cause, (dynamo.TorchDynamoException, *dynamo.exceptions_allowed_to_be_fallback)
            ):
                raise
            why = f"Inductor failed here with {type(cause).__name__}"
            uses_graphs = backend.config.get("triton.cudagraphs", False)
            return compiled.eagerly(graph.forward, uses_graphs=uses_graphs, why=why)

    def _allocate(self, allocate: AnyFunction, *args: Any) -> Any:
        """Generated code calls no operator for this."""
        tensor = allocate(*args)
        self._memory.catch_up("compiled", [tensor])
        return tensor

    def _keep_dynamo_out(self, dynamo: ModuleType) -> None:
        """It would compile the recorder's own functions, which run while compiled code does."""
        if torch.__version__ < _OLDEST_TORCH:
            return
        frames = torch._C._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        for function in (
            OperatorMode.__torch_dispatch__,
            self._allocate,
            self._launch,
            self._run_jit,
        ):
            frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
        dynamo.trace_rules.add("streamproof")

    def _patch_inductor(self, heuristics: ModuleType) -> None:
        self._patches.set(heuristics.CachingAutotuner, "precompile", returning(None))
        self._patches.wrap(heuristics.CachingAutotuner, "run", self._launch)

    def _patch_triton(self, triton: ModuleType) -> None:
        patches = self._patches
        patches.wrap(triton.JITFunction, "run", self._run_jit)
        patches.set(triton.runtime.Autotuner, "_bench", returning([1.0] * 3))
        patches.wrap(triton.runtime.Autotuner, "check_disk_cache", lambda *args: args[-1]())
        driver = sys.modules.get("triton.backends.nvidia.driver")
        if driver is not None:  # its own would build a C module, which asks the real driver
            patches.set(driver.CudaUtils, "__init__", returning(None))
            patches.set(driver.CudaUtils, "get_device_properties", returning(_PROPERTIES))

    def _run_jit(self, run: AnyFunction, kernel: Any, *args: Any, **kwargs: Any) -> None:
        if _has_triton():
            self._kernels.run_jit(kernel, *args, **kwargs)
        else:
            self._recording.forbid_safe(
                f"launches the Triton kernel {kernel.fn.__name__}, which is skipped; "
                "it needs Triton 3.8 or later, and NumPy"
            )

    def _launch(self, _run: object, tuner: Any, *args: Any, stream: int, **kwargs: Any) -> None:
        from streamproof.gpu.triton_kernels import Launch

        kernel, config, kind = tuner.fn, tuner.configs[0], tuner.heuristic_type.name
        blocks, meta = config.kwargs, tuner.inductor_meta
        if kind in _MOST_XBLOCK and "XBLOCK" in blocks and meta["grid_type"] == "Grid1D":
            blocks["XBLOCK"] = max(blocks["XBLOCK"], min(tuner.size_hints["x"], _MOST_XBLOCK[kind]))
        args, grid = tuner._interpret_args_grid(args, config)
        known = {**tuner.triton_meta.get("constants", {}), **blocks, **kwargs}
        constants = {each.name for each in kernel.params if each.is_constexpr}
        given = dict(zip((n for n in kernel.arg_names if n not in constants), args, strict=True))
        arguments = {
            name: given[name] if name in given else known[name] for name in kernel.arg_names
        }
        launch = Launch(meta.get("kernel_name", kernel.fn.__name__), kernel, arguments, grid)
        launch.is_generated = not tuner.custom_kernel
        if kind != "TEMPLATE" and launch.is_generated:
            launch.modes = {name: _MODES.get(name.rstrip("0123456789"), "u") for name in given}
            launch.modes.update((n, "u") for n in tuner.mutated_arg_names if n in given)
        self._kernels.launch(
            launch, self._streams.of(resolved(stream, torch.cuda.current_device()))
        )
