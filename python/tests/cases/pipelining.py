# torch.distributed.pipelining: 1F1B, or `interleaved`.
import os
import sys

import torch
import torch.distributed as dist
import torch.nn as nn
from torch.distributed.pipelining import PipelineStage, Schedule1F1B, ScheduleInterleaved1F1B

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
chunks = 2 if "interleaved" in sys.argv else 1
parts = [nn.Sequential(nn.Linear(16, 16), nn.ReLU()).to(device) for _ in range(chunks)]


def shapes(index):
    if "static" not in sys.argv:
        return {}
    return {
        "input_args": torch.empty(2, 16, device=device, requires_grad=index > 0),
        "output_args": torch.empty(2, 16, device=device, requires_grad=True),
    }


stages = [
    PipelineStage(m, rank + i * world, world * chunks, device, **shapes(rank + i * world))
    for i, m in enumerate(parts)
]
schedule = (
    ScheduleInterleaved1F1B(stages, 4, loss_fn=nn.MSELoss())
    if chunks > 1
    else Schedule1F1B(stages[0], 4, loss_fn=nn.MSELoss())
)
opt = torch.optim.SGD([p for m in parts for p in m.parameters()], lr=0.1)
for _step in range(2):
    x, y = torch.randn(8, 16, device=device), torch.randn(8, 16, device=device)
    if rank == 0:
        schedule.step(x)
    elif rank == world - 1:
        schedule.step(target=y, losses=[])
    else:
        schedule.step()
    opt.step()
    opt.zero_grad()
dist.destroy_process_group()
