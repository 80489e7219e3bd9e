import torch
from torch import nn

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
m = nn.BatchNorm1d(4).cuda()
x = torch.randn(3, 4, device="cuda")
m.eval()
side.wait_stream(main)
with torch.cuda.stream(side):
    a = m(x)
b = m(x)
