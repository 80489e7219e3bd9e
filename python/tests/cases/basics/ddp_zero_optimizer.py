import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.optim import ZeroRedundancyOptimizer

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)

m = nn.parallel.DistributedDataParallel(nn.Linear(4, 4).cuda(), device_ids=[rank])
dist.barrier()
opt = ZeroRedundancyOptimizer(m.parameters(), torch.optim.Adam, lr=0.1)
for _ in range(2):
    m(torch.ones(2, 4, device="cuda")).sum().backward()
    opt.step()
    opt.zero_grad()
