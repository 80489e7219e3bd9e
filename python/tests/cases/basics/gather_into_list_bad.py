import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
outs = [torch.empty(4, device="cuda") for _ in range(world)]
h = dist.gather(torch.ones(4, device="cuda"), outs if rank == 1 else None, dst=1, async_op=True)
y = outs[0].sum()
