import torch

h = torch.zeros(8, pin_memory=True)
arr = h.numpy()
d = torch.empty(8, device="cuda")
for i in range(2):
    arr[:] = i
    d.copy_(h, non_blocking=True)
    torch.cuda.synchronize()
