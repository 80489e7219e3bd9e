# synchronize(0) does not wait for a copy on GPU 1
import torch

a = torch.ones(4, device="cuda:0")
h = torch.ones(4, device="cuda:1").to("cpu", non_blocking=True)
torch.cuda.synchronize(0)
h.tolist()
