# one stream
import torch

g = torch.func.grad(lambda v: (v * v).sum())(torch.ones(4, device="cuda"))
