# stock SyncBatchNorm
import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)

dist.barrier()
m = nn.SyncBatchNorm(4).cuda()
m(torch.randn(3, 4, device="cuda", requires_grad=True)).sum().backward()
