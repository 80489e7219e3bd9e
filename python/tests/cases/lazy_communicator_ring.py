# the first isend makes a communicator for the pair, which blocks the host until the peer comes
import os

import torch
import torch.distributed as dist

r = int(os.environ["RANK"])
n = int(os.environ["WORLD_SIZE"])
dist.init_process_group("nccl")
torch.cuda.set_device(r)
a = torch.ones(1024, device="cuda")
b = torch.empty(1024, device="cuda")
s = dist.isend(a, (r + 1) % n)
t = dist.irecv(b, (r - 1) % n)
s.wait()
t.wait()
print(b.sum().item())
