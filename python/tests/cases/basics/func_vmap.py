import torch

g = torch.func.vmap(lambda v: v * v)(torch.ones(2, 4, device="cuda"))
