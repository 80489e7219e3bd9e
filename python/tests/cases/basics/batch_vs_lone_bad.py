import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
x = torch.ones(8, device="cuda")
if rank == 0:
    dist.batch_isend_irecv([dist.P2POp(dist.isend, x, 1)])[0].wait()
else:
    dist.recv(x, 0)
