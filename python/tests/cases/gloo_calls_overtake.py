# Gloo has two worker threads, so the later call may end first
import os

import torch
import torch.distributed as dist

r = int(os.environ["RANK"])
n = int(os.environ["WORLD_SIZE"])
dist.init_process_group("nccl")
torch.cuda.set_device(r)
g = dist.new_group(backend="gloo")
x = torch.ones(4, device="cuda")
x += 1
big = torch.ones(1 << 16)
small = torch.ones(4)
h1 = dist.all_reduce(big, group=g, async_op=True)
h2 = dist.all_reduce(small, group=g, async_op=True)
h2.wait()
big.mul_(2)
h1.wait()
