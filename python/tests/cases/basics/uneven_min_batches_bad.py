import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
n = torch.tensor(3 + rank, device="cuda")
for _ in range(n.item()):
    dist.all_reduce(torch.ones(8, device="cuda"))
