# both ranks pad to the gathered maximum, 4
import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)

x = torch.ones(3 + rank, device="cuda")
sizes = [torch.zeros(1, dtype=torch.long, device="cuda") for _ in range(world)]
dist.all_gather(sizes, torch.tensor([len(x)], device="cuda"))
n = int(max(sizes))
dist.all_gather(
    [torch.empty(n, device="cuda") for _ in range(world)], nn.functional.pad(x, (0, n - len(x)))
)
