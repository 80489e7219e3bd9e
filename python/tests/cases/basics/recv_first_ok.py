import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
a, b = torch.ones(8, device="cuda"), torch.ones(8, device="cuda")
if rank == 0:
    dist.send(a, 1)
dist.recv(b, 1 - rank)
if rank == 1:
    dist.send(a, 0)
