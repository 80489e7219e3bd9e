import os

import torch

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
torch.cuda.set_device(rank)
main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.ones(4, device="cuda")
g = torch.cuda.CUDAGraph()
with torch.cuda.graph(g):
    y = x * 2
with torch.cuda.stream(side):
    x.fill_(3)
main.wait_stream(side)
g.replay()
g.replay()
y.sum()
