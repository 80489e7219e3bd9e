# numpy() only makes a view; the values are read after the sync
import torch

h = torch.zeros(8, pin_memory=True)
d = torch.ones(8, device="cuda")
h.copy_(d, non_blocking=True)
arr = h.numpy()
torch.cuda.synchronize()
print(arr.sum())
