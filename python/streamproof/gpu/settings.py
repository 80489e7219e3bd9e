"""The settings that PyTorch reads from the environment, as the virtual GPU needs them."""

import os

# Expandable segments need the driver's virtual memory, and the rest would run Gloo, or CUDA
# events, behind the recorder's back.
_REMOVED = (
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "TORCH_CUDA_SANITIZER",
    "TORCH_DISTRIBUTED_DEBUG",
    "TORCH_NCCL_DESYNC_DEBUG",
    "TORCH_NCCL_ENABLE_TIMING",
    "TORCH_NCCL_NAN_CHECK",
    "TORCH_NCCL_USE_TENSOR_REGISTER_ALLOCATOR_HOOK",
    "PYTORCH_NVML_BASED_CUDA_CHECK",
)
_SET = {
    "GLOO_SOCKET_IFNAME": "lo",
    "TORCH_NCCL_ENABLE_MONITORING": "0",
    "TORCH_NCCL_DUMP_ON_TIMEOUT": "0",
    "TORCH_NCCL_PROPAGATE_ERROR": "0",
    "TORCH_FR_BUFFER_SIZE": "0",
}

# Its rules for reusing memory are not the caching allocator's.
asked_for_malloc_async = False


def apply() -> None:
    """Before PyTorch reads them, and again later, since a script may set them at any time."""
    global asked_for_malloc_async
    for name in _REMOVED:
        asked_for_malloc_async |= "cudaMallocAsync" in os.environ.pop(name, "")
    os.environ.update(_SET)
    if os.environ.get("STREAMPROOF_CHOSEN"):  # or Gloo would wait for every rank to connect
        os.environ["TORCH_GLOO_LAZY_INIT"] = "1"
