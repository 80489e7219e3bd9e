# with no grad_scale the fused kernel only reads gradients; foreach=True is called safe
import torch
from torch import nn

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
m = nn.Linear(4, 4).cuda()
opt = torch.optim.AdamW(m.parameters(), fused=True)
m(torch.ones(2, 4, device="cuda")).sum().backward()
side.wait_stream(main)
with torch.cuda.stream(side):
    norm = m.weight.grad.norm()
opt.step()
main.wait_stream(side)
