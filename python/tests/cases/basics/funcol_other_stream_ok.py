import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as fc

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
main, side = torch.cuda.current_stream(), torch.cuda.Stream()

x = torch.ones(8, device="cuda")
y = fc.all_reduce(x, "sum", dist.group.WORLD)
a = y.sum()
side.wait_stream(main)
with torch.cuda.stream(side):
    b = y.sum()
