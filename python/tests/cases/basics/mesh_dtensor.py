import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)

dist.barrier()
mesh = init_device_mesh("cuda", (2, 2), mesh_dim_names=("dp", "tp"))
m = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8)).cuda()
parallelize_module(m, mesh["tp"], {"0": ColwiseParallel(), "2": RowwiseParallel()})
opt = torch.optim.AdamW(m.parameters())
for _ in range(2):
    m(torch.ones(2, 8, device="cuda")).sum().backward()
    opt.step()
    opt.zero_grad()
