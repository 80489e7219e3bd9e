import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
out = torch.empty(4, device="cuda")
x = torch.ones(8, device="cuda")
h = dist.reduce_scatter_tensor(out, x, async_op=True)
h.wait()
x.untyped_storage().resize_(0)
z = torch.zeros(8, device="cuda")
h.wait()
