import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
x = torch.ones(8, device="cuda")
fut = dist.all_reduce(x, async_op=True).get_future().then(lambda f: f.value()[0].div_(2))
fut.wait()
y = x.sum()
