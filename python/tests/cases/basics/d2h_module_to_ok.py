import torch
from torch import nn

m = nn.Linear(4, 4).cuda()
m.to("cpu", non_blocking=True)
torch.cuda.synchronize()
y = m(torch.ones(1, 4))
