# SUM meets MAX (outside the manual's definition of a mismatch)
import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
x = torch.ones(8, device="cuda")
dist.all_reduce(x, dist.ReduceOp.SUM if rank == 0 else dist.ReduceOp.MAX)
