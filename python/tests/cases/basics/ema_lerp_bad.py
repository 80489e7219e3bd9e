import torch
from torch import nn

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
m = nn.Linear(4, 4).cuda()
opt = torch.optim.SGD(m.parameters(), lr=0.1)
ema = [p.detach().clone() for p in m.parameters()]
for _ in range(2):
    m(torch.ones(2, 4, device="cuda")).sum().backward()
    opt.step()
    side.wait_stream(main)
    with torch.cuda.stream(side), torch.no_grad():
        torch._foreach_lerp_(ema, list(m.parameters()), 0.1)
