import torch

h = torch.zeros(8, pin_memory=True)
d = torch.empty(8, device="cuda")
for i in range(2):
    h.fill_(i)
    d.copy_(h, non_blocking=True)
