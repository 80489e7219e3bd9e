import torch
from torch import nn

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
m = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4)).cuda()
with torch.inference_mode():
    x = torch.ones(2, 4, device="cuda")
    side.wait_stream(main)
    with torch.cuda.stream(side):
        y = m(x).contiguous().to(torch.float32)
    z = y.reshape(-1).softmax(0)
