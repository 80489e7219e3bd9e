import torch
from torch import nn

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
e = nn.Embedding(10, 4, sparse=True).cuda()
opt = torch.optim.SGD(e.parameters(), lr=0.1)
t = torch.zeros(2, dtype=torch.long, device="cuda")
side.wait_stream(main)
with torch.cuda.stream(side):
    e(t).sum().backward()
main.wait_stream(side)
opt.step()
