import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
s, r = torch.ones(8, device="cuda"), torch.empty(8, device="cuda")
hs = dist.batch_isend_irecv(
    [dist.P2POp(dist.isend, s, (rank + 1) % world), dist.P2POp(dist.irecv, r, (rank - 1) % world)]
)
for h in hs:
    h.wait()
y = r.sum()
