import os
import time

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl")
for _i in range(4):
    dist.all_reduce(torch.ones(8, device="cuda"), async_op=True)
    time.sleep(0.3)
    torch.zeros(8, device="cuda")
dist.destroy_process_group()
