import torch

s = torch.cpu.Stream()
h = torch.ones(8, device="cuda").to("cpu", non_blocking=True)
torch.cuda.synchronize()
h.sum()
