# the host refills the pinned buffer while the last copy may still read it
import torch

h = torch.zeros(8, pin_memory=True)
d = torch.empty(8, device="cuda")
for i in range(2):
    h.numpy()[:] = i
    d.copy_(h, non_blocking=True)
