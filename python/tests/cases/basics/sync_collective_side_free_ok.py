import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.ones(8, device="cuda")
out = torch.empty(4, device="cuda")
side.wait_stream(main)
with torch.cuda.stream(side):
    dist.reduce_scatter_tensor(out, x)
x.record_stream(side)
del x
z = torch.zeros(8, device="cuda")
