import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
x = torch.ones(8, device="cuda")
out = torch.empty(8, device="cuda")
h = dist.all_gather_into_tensor(out, x, async_op=True)
y = out.sum()
