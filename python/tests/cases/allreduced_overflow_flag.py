# MAX gives 1 on both ranks, so both skip
import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
grad = torch.ones(8, device="cuda")
if rank == 1:
    grad[0] = float("inf")
bad = (~grad.isfinite().all()).float()
dist.all_reduce(bad, dist.ReduceOp.MAX)
if not bad.item():
    dist.all_reduce(grad)
