import torch
from torch import nn

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
p = nn.Parameter(torch.ones(8, device="cuda"))
side.wait_stream(main)
with torch.cuda.stream(side):
    y = p.detach().sum()
p.data.record_stream(side)
p.data = torch.empty(0, device="cuda")
z = torch.zeros(8, device="cuda")
