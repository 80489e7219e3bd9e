import torch

h = torch.ones(2, device="cuda").to("cpu", non_blocking=True)
torch.cuda.synchronize()
t = torch.tensor([h[0], h[1]])
