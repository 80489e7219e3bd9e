import torch
from torch import nn

e = nn.Embedding(10, 4)
m = nn.Linear(4, 4).cuda()
opt = torch.optim.SGD([*e.parameters(), *m.parameters()], lr=0.1)
for _ in range(2):
    m(e(torch.tensor([1, 2])).cuda()).sum().backward()
    opt.step()
    opt.zero_grad()
