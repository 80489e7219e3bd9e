import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.ones(8, device="cuda")
h = dist.all_reduce(x, async_op=True)
with torch.cuda.stream(side):
    h.wait()
h.wait()
y = x.sum()
