"""ColossalAI's ZeRO optimizer. It finds the virtual GPU by itself.

It pins an old PyTorch, so beside a new one it is installed without its dependencies. Those that it
imports for features other than ZeRO are stood in for, until something calls them.
"""

import functools
import importlib.util
import sys
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

from streamproof.adapters import adam
from streamproof.imports import Action
from streamproof.patches import returning
from streamproof.recording import Recording

_OPTIONAL = (
    "bitsandbytes",
    "bitsandbytes.optim",
    "bitsandbytes.optim.optimizer",
    "galore_torch",
)


class _Absent(ModuleType):
    def __getattr__(self, name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)

        def refuse(*_args: object, **_kwargs: object) -> NoReturn:
            raise ModuleNotFoundError(f"this needs {self.__name__}, which is not installed")

        return type(name, (), {"__init__": refuse})


def _import_optimizers(module: ModuleType, run: Action) -> None:
    absent = [name for name in _OPTIONAL if not importlib.util.find_spec(name.partition(".")[0])]
    sys.modules.update({name: _Absent(name) for name in absent})
    try:
        run(module)
    finally:
        for name in absent:
            del sys.modules[name]


def _cpu_adam(*settings: Any) -> object:
    return SimpleNamespace(step=functools.partial(adam.update_one, settings[5]))


def _replace_kernels(recording: Recording, loaders: ModuleType) -> None:
    fused = SimpleNamespace(multi_tensor_adam=adam.update_many)
    recording.patches.set(loaders.FusedOptimizerLoader, "load", returning(fused))
    on_cpu = SimpleNamespace(CPUAdamOptimizer=_cpu_adam)
    recording.patches.set(loaders.CPUAdamLoader, "load", returning(on_cpu))


def install(recording: Recording) -> None:
    recording.sites.hide("colossalai.accelerator")
    recording.imports.around("colossalai.nn.optimizer", _import_optimizers)
    recording.imports.after(
        "colossalai.kernel.kernel_loader", lambda m: _replace_kernels(recording, m)
    )
