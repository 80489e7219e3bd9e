import torch
from torch import nn

m = nn.Linear(4, 4).cuda()
opt = torch.optim.Adam(m.parameters(), capturable=True, lr=torch.tensor(0.1, device="cuda"))
m(torch.ones(2, 4, device="cuda")).sum().backward()
opt.step()
