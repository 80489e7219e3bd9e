import torch
from torch import nn

m = nn.Linear(4, 4).cuda()
m.to("cpu", non_blocking=True)
y = m(torch.ones(1, 4))
