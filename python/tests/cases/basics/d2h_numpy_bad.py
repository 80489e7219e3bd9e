import numpy as np
import torch

h = torch.ones(8, device="cuda").to("cpu", non_blocking=True)
np.asarray(h).sum()
