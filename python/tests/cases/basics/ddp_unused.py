import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)


class M(nn.Module):
    def __init__(s):
        super().__init__()
        s.a = nn.Linear(4, 4)
        s.b = nn.Linear(4, 4)

    def forward(s, x):
        return s.a(x) if rank else s.b(x)


m = nn.parallel.DistributedDataParallel(M().cuda(), device_ids=[rank], find_unused_parameters=True)
dist.barrier()
for _ in range(3):
    m(torch.ones(2, 4, device="cuda")).sum().backward()
