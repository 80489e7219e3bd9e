# one stream
import torch

x = torch.ones(4, device="cuda")
torch.cuda._sleep(1000)
