import torch

h = torch.ones(8, device="cuda").to("cpu", non_blocking=True)
h.tolist()
