import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as fc

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)

x = torch.ones(8, device="cuda")
y = fc.all_gather_tensor(x, 0, dist.group.WORLD)
x.zero_()
z = y.sum()
