import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
for step in range(6):
    dist.all_reduce(torch.ones(8, device="cuda"))
    stop = torch.tensor(int(rank == 0 and step == 2), device="cuda")
    dist.broadcast(stop, 0)
    if stop.item():
        break
