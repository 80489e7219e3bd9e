import torch
from torch import nn

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
m = nn.Linear(4, 4).cuda()
opt = torch.optim.SGD(m.parameters(), lr=0.1)
sc = torch.amp.GradScaler("cuda", init_scale=2.0)
sc.scale(m(torch.ones(2, 4, device="cuda")).sum()).backward()
side.wait_stream(main)
with torch.cuda.stream(side):
    sc.unscale_(opt)
sc.step(opt)
