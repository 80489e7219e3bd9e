import torch
from torch import nn

m = nn.Sequential(nn.Linear(4, 4), nn.Tanh()).cuda()
with torch.autograd.graph.save_on_cpu(pin_memory=True):
    loss = m(torch.ones(2, 4, device="cuda")).sum()
loss.backward()
