import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl")
g = dist.new_group(backend="gloo")
x = torch.ones(4, device="cuda")
dist.all_reduce(x)
if rank == 0:
    dist.all_reduce(x)
    x.mul_(2)
dist.barrier(g)
if rank == 1:
    dist.all_reduce(x)
    x.mul_(2)
