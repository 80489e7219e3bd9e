# only rank 0 enters the barrier, so it times out
import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
g = dist.new_group(backend="gloo")
dist.all_reduce(torch.ones(1, device="cuda"))
if rank == 0:
    dist.monitored_barrier(g)
