import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl", device_id=torch.device("cuda", rank))
a, b = torch.ones(8, device="cuda"), torch.empty(8, device="cuda")
s = dist.isend(a, (rank + 1) % 3)
t = dist.irecv(b, (rank - 1) % 3)
s.wait()
t.wait()
b.sum().item()
