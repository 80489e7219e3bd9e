import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)

m = nn.Linear(4, 4).cuda()
opt = torch.optim.SGD(m.parameters(), lr=0.1)
hs = []
for p in m.parameters():
    p.register_post_accumulate_grad_hook(
        lambda p: hs.append(dist.all_reduce(p.grad, async_op=True))
    )
for _ in range(2):
    m(torch.ones(2, 4, device="cuda")).sum().backward()
    opt.step()
    opt.zero_grad()
