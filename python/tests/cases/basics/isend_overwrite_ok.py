import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
x = torch.ones(8, device="cuda")
if rank == 0:
    h = dist.isend(x, 1)
    h.wait()
    x.zero_()
else:
    dist.recv(x, 0)
