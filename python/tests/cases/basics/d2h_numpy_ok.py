import numpy as np
import torch

h = torch.ones(8, device="cuda").to("cpu", non_blocking=True)
torch.cuda.synchronize()
np.asarray(h).sum()
