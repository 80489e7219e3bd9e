# one stream, and the body is plain PyTorch
import torch


@torch.library.custom_op("t::twice", mutates_args=(), device_types="cuda")
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


y = twice(torch.ones(4, device="cuda"))
