# a plain broadcast. RUN UNDER ulimit -v: the size is uninitialised memory
import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
o = [{"loss": 1.0} if rank == world - 1 else None]
dist.broadcast_object_list(o, world - 1)
dist.all_reduce(torch.ones(1, device="cuda"))
