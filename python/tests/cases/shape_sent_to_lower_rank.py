# rank 0 receives the size 5, and then 5 elements
import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
n = torch.tensor([5], device="cuda")
if rank == 1:
    dist.send(n, 0)
    dist.send(torch.ones(5, device="cuda"), 0)
else:
    dist.recv(n, 1)
    dist.recv(torch.empty(n.item(), device="cuda"), 1)
