import torch
from torch import nn

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
a, b = nn.Linear(4, 4).cuda(), nn.Linear(4, 4).cuda()
stem = nn.Linear(4, 4).cuda()
opt = torch.optim.SGD([*a.parameters(), *b.parameters(), *stem.parameters()], lr=0.1)
for _ in range(3):
    h = stem(torch.ones(2, 4, device="cuda"))
    side.wait_stream(main)
    with torch.cuda.stream(side):
        u = a(h)
    h.record_stream(side)
    v = b(h)
    u.record_stream(main)
    (u + v).sum().backward()
    opt.step()
    opt.zero_grad()
