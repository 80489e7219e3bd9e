"""FSDP2, on a `cuda` mesh or a `cpu` one, and the DTensors that hold its parameters."""

import importlib
import sys

from streamproof.recording import Recording


def _forget_rank() -> None:
    """DTensor keeps one rank's meshes and seed in globals, and one process may record several."""
    if "torch.distributed.tensor._random" not in sys.modules:
        return
    vars(sys.modules["torch.distributed.tensor._random"])["_rng_tracker"] = None
    debug = importlib.import_module("torch.distributed.tensor.debug")
    if hasattr(debug, "_clear_sharding_prop_cache"):
        debug._clear_sharding_prop_cache()
    else:
        dtensor = importlib.import_module("torch.distributed.tensor").DTensor
        dtensor._op_dispatcher.sharding_propagator.propagate_op_sharding.cache.cache_clear()


def install(recording: Recording) -> None:
    recording.sites.show("torch.distributed.fsdp", "torch.distributed._composable.fsdp")
    recording.patches.on_undo(_forget_rank)
