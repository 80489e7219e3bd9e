import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel as FSDP
from torch.distributed.fsdp.wrap import ModuleWrapPolicy

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)

dist.barrier()
m = FSDP(
    nn.Sequential(*[nn.Linear(8, 8) for _ in range(3)]),
    auto_wrap_policy=ModuleWrapPolicy({nn.Linear}),
    device_id=rank,
)
opt = torch.optim.AdamW(m.parameters())
for _ in range(3):
    m(torch.ones(2, 8, device="cuda")).sum().backward()
    opt.step()
    opt.zero_grad()
