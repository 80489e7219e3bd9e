# torch.cuda.graph.__enter__ calls torch.cuda.synchronize(); safe or incomplete would be right
import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.ones(4, device="cuda")
g = torch.cuda.CUDAGraph()
side.wait_stream(main)
with torch.cuda.stream(side):
    x.mul_(2)
with torch.cuda.graph(g):
    y = x * 2
g.replay()
