import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl")
main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.ones(4, device="cuda")
g = torch.cuda.CUDAGraph()
dist.all_reduce(x)
with torch.cuda.graph(g):
    dist.all_reduce(x)
for _ in range(1 + rank):
    g.replay()
