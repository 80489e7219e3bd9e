import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)


@torch.library.custom_op("t::all_reduce_", mutates_args=["x"])
def all_reduce_(x: torch.Tensor) -> None:
    h = dist.all_reduce(x, async_op=True)
    h.wait()


x = torch.ones(4, device="cuda")
all_reduce_(x)
y = x.sum()
