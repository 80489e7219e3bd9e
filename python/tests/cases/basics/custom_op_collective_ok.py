import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)


@torch.library.custom_op("t::all_reduce", mutates_args=())
def tp_all_reduce(x: torch.Tensor) -> torch.Tensor:
    y = x.clone()
    dist.all_reduce(y)
    return y


x = torch.ones(4, device="cuda")
if True:
    y = tp_all_reduce(x)
torch.cuda.synchronize()
