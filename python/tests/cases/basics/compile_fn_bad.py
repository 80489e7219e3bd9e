import torch
from torch import nn

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
m = torch.compile(nn.Linear(4, 4).cuda())
x = torch.ones(2, 4, device="cuda")
side.wait_stream(main)
with torch.cuda.stream(side):
    y = m(x)
z = y.sum()
